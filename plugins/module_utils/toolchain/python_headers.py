"""Keep conda-forge's headers for a Python that lacks its own, in the owner's home.

An extension needs only the headers of its Python's minor version, as every wheel shows.
"""

import os
import re
from typing import List, Optional

from ..base import system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import micromamba, staging, store
from .staging import Staging
from .store import Package, Pins


class Options(TypedDict):
    """These are the options of the module `python_headers`."""

    python: str
    packages: List[Package]
    pins: Pins
    conda_channel: Optional[str]


def resolve(python: str, channel: Optional[str], pins: Pins) -> List[Package]:
    """Return the one package that has that Python's headers. It changes nothing."""
    spec = f"python={python[:-1]}.*=*t" if python.endswith("t") else f"python={python}"
    return micromamba.resolve(channel, [spec], pins, with_dependencies=False)


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `python_headers`."""
    python, channel = options["python"], options["conda_channel"]
    if not re.fullmatch(r"3\.\d+t?", python):
        raise Problem("bad-setting", f"{python!r} is not a version of Python such as '3.12'")
    path = store.get_headers_path(system.find_caller()["home"], python)
    if store.find_whole([store.describe(path)], path, options["pins"]):
        return {}
    if check:
        return {"added": [path]}
    packages = options["packages"] or resolve(python, channel, options["pins"])

    def fill(staged: Staging) -> None:
        prefix = staged.scratch + "/prefix"
        micromamba.unpack(channel, packages, staged, prefix)
        if os.path.isdir(f"{prefix}/include/python{python}"):
            os.rename(f"{prefix}/include/python{python}", staged.tree)

    staging.install(path, fill, micromamba.SOURCE, packages, ("Python.h", "pyconfig.h"))
    return {"added": [path]}
