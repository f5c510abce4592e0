"""Rewrite data/modules.txt from pigar's database and a ranking of PyPI's packages.

Usage: python -m scripts.refresh_modules PIGAR/.db.sqlite3 top-pypi-packages.json

pigar knows which distributions hold a module, but most modules have several, and many of those are
strangers' copies. So only ranked distributions count, the most downloaded first.
"""

import contextlib
import json
import sqlite3
import sys
from pathlib import Path

from packaging.utils import canonicalize_name

from wslcuda.catalog import DATA

_QUERY = """
select module.name, distribution.name from top_level_module_names module
join distributions distribution on distribution.id = module.distribution_id
"""
# So many ship a module of this name by accident, or share it as a namespace, that it names none.
_MOST_PROVIDERS = 8


def main(database: str, ranking: str) -> None:
    ranked = json.loads(Path(ranking).read_text("utf-8"))
    ranks = {canonicalize_name(row["project"]): rank for rank, row in enumerate(ranked["rows"])}
    providers: dict[str, set[str]] = {}
    with contextlib.closing(sqlite3.connect(database)) as connection:
        for module, name in connection.execute(_QUERY):
            is_public = module.isidentifier() and not module.startswith("_")
            if is_public and canonicalize_name(name) in ranks:
                providers.setdefault(module, set()).add(canonicalize_name(name))
    lines = [
        "# Each module, with the distributions that hold it. Alone, its namesake holds it.",
        "# From pigar 2.2.0: copyright (c) 2020, XiaoChao Dong; BSD-3-Clause.",
        f"# Ranked by hugovk/top-pypi-packages of {ranked['last_update'][:10]}.",
    ]
    for module, names in sorted(providers.items()):
        namesake = canonicalize_name(module)
        if module in sys.stdlib_module_names or (
            len(names) > _MOST_PROVIDERS
            and min(map(ranks.__getitem__, map(canonicalize_name, names))) != ranks.get(namesake)
        ):
            continue
        ordered = sorted(names, key=lambda name: ranks[canonicalize_name(name)])
        lines.append(module if ordered == [namesake] else " ".join([module, *ordered]))
    (DATA / "modules.txt").write_text("\n".join([*lines, ""]), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
