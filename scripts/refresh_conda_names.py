"""Rewrite data/conda_to_pypi.txt from a clone of prefix-dev/parselmouth.

That project looks into each package of conda-forge for the Python distributions that it installs.
"""

import json
import subprocess
import sys

from packaging.utils import canonicalize_name

from wslcuda.catalog import DATA

_MAPPING = "files/v0/conda-forge/compressed_mapping.json"


def main(clone: str) -> None:
    def git(*words: str) -> str:
        return subprocess.check_output(["git", "-C", clone, *words], text=True)

    lines = [
        "# conda-forge's Python packages, each with its name on PyPI where that differs.",
        f"# From prefix-dev/parselmouth at {git('log', '-1', '--format=%h, of %cs').strip()}.",
        "# Copyright (c) 2023, prefix.dev GmbH; BSD-3-Clause.",
    ]
    rows = set()
    for package, installed in json.loads(git("show", f"HEAD:{_MAPPING}")).items():
        name, names = canonicalize_name(package), set(map(canonicalize_name, installed or ()))
        if name in names:
            rows.add(str(name))
        elif len(names) == 1:
            rows.add(f"{name} {names.pop()}")
    (DATA / "conda_to_pypi.txt").write_text("\n".join([*lines, *sorted(rows), ""]), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
