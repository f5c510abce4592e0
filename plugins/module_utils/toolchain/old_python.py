"""Provide Python 3.6 and 3.7 from conda-forge. Old projects pin them, and uv downloads neither."""

from typing import List, Optional

from ..base import system
from . import store
from .store import Package

VERSIONS = ("3.6", "3.7")


def is_needed(python: str) -> bool:
    return system.IS_LINUX and python in VERSIONS


def resolve(python: str, channel: Optional[str]) -> List[Package]:
    """Return that Python's packages, or refuse. It changes nothing."""
    from . import micromamba  # Slow to import, and every plan asks `is_needed`.

    return micromamba.resolve(channel, [f"python={python}.*=*_cpython"], {})


def ensure(python: str, channel: Optional[str]) -> str:
    """Return the program's path. Like a Python of uv's, it is shared, and outlasts `undo`."""
    from . import micromamba, staging

    path = f"{store.get_root(system.find_caller()['home'])}/cpython-{python}"
    if not store.describe(path)["is_whole"]:
        packages = resolve(python, channel)

        def fill(staged: staging.Staging) -> None:
            micromamba.unpack(channel, packages, staged, staged.tree)

        staging.install(path, fill, micromamba.SOURCE, packages, ["bin/python" + python])
    return f"{path}/bin/python{python}"
