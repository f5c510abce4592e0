"""Keep the packages that only conda has in a folder of the owner's home, for their environments.

The folder is named after what was asked for. So clones share one, a changed file gets another,
and the earlier one is still there for `undo`.
"""

import json
import os
import re
from typing import Dict, List, Optional

from ..base import files, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import micromamba, staging, store
from .staging import Staging
from .store import Package, Pins

# Beside the environment's own torch, a second one would not even load.
_TORCHS = ("pytorch", "libtorch")


class Wanted(TypedDict):
    specs: List[str]
    python: str
    numpy: str  # The major version of the environment's, if it has one.
    pins: Pins


class Options(Wanted):
    """These are the options of the module `conda_packages`."""

    path: str
    packages: List[Package]
    is_resolved: bool  # Whether a plan has chosen `packages`, which may be none.
    cuda: Optional[str]
    conda_channel: Optional[str]


class Choice(TypedDict):
    packages: List[Package]
    moved: Dict[str, Optional[str]]  # The version that a spec gets in place of its own, if any.


def get_path(home: str, wanted: Wanted) -> str:
    asked = [
        sorted(wanted["specs"]),
        wanted["python"],
        wanted["numpy"],
        sorted(wanted["pins"].items()),
    ]
    return f"{store.get_root(home)}/conda-{files.hash_bytes(json.dumps(asked).encode())[:12]}"


def resolve(wanted: Wanted, channel: Optional[str], others: List[str], cuda: str) -> Choice:
    """Return as much as can be had. A spec first loses its version, and then is left out."""
    with micromamba.open_solver(channel, others, cuda) as solve:
        if wanted["pins"]:
            return {"packages": micromamba.solve_exactly(solve, wanted["pins"]), "moved": {}}
        asked = {spec: spec for spec in wanted["specs"]}
        beside: List[str] = []
        packages: List[Package] = []
        while asked:
            try:
                packages = solve([*asked.values(), *beside], False)
            except Problem as problem:
                _give_way(asked, problem)
                packages = []
                continue
            needed = _list_shared(wanted, packages)
            if set(needed) <= set(beside):
                break
            beside = needed
    versions = {package["name"]: package["version"].partition("=")[0] for package in packages}
    if versions.keys() & _TORCHS:
        message = "a package that only conda has needs conda's own torch"
        raise Problem("no-solution", message, ["These were asked for: " + ", ".join(asked) + "."])
    moved = (spec for spec in wanted["specs"] if asked.get(spec) != spec)
    return {
        "packages": packages,
        "moved": {spec: versions.get(micromamba.parse_name(spec)) for spec in moved},
    }


def _list_shared(wanted: Wanted, packages: List[Package]) -> List[str]:
    """List the specs by which Python packages suit the environment's Python and NumPy."""
    specs = {"python": wanted["python"].rstrip("t"), "numpy": wanted["numpy"]}
    names = {package["name"] for package in packages}
    return [f"{name}={version}" for name, version in specs.items() if version and name in names]


def _give_way(asked: Dict[str, str], problem: Problem) -> None:
    """Loosen the specs that the solver blames. Of bare names, leave out the absent, or else one."""
    words = set(re.findall(r"[\w.-]+", problem.log))
    blamed = [spec for spec in asked if micromamba.parse_name(spec) in words]
    if problem.code != "no-solution" or not blamed:
        raise problem
    bare = {spec: re.sub(r"[=<>!~].*", "", spec) for spec in blamed}
    pinned = [spec for spec in blamed if asked[spec] != bare[spec]]
    asked.update({spec: bare[spec] for spec in pinned})
    lacking = set(re.findall(r"([\w.-]+)[^\n]* does not exist \(perhaps a typo", problem.log))
    absent = [spec for spec in blamed if micromamba.parse_name(spec) in lacking]
    for spec in [] if pinned else absent or blamed[-1:]:
        del asked[spec]


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `conda_packages`."""
    path, channel = (
        system.expand_path(options["path"], system.find_caller()),
        options["conda_channel"],
    )
    if not re.fullmatch(r"conda-[0-9a-f]{12}", os.path.basename(path)):
        raise Problem("bad-setting", f"{path} is not named conda- and 12 hexadecimal digits")
    if store.find_whole([store.describe(path)], path, options["pins"]):
        return {}
    if check:
        return {"added": [path]}
    packages = options["packages"]
    if not options["is_resolved"]:
        choice = resolve(options, channel, [], options["cuda"] or "")
        if choice["moved"]:
            raise Problem("no-solution", "conda-forge has no " + ", ".join(choice["moved"]))
        packages = choice["packages"]

    def fill(staged: Staging) -> None:
        if packages:
            micromamba.unpack(channel, packages, staged, staged.tree)
        os.makedirs(staged.tree, exist_ok=True)

    records = [
        f"conda-meta/{each['name']}-{each['version'].replace('=', '-')}.json" for each in packages
    ]
    staging.install(path, fill, micromamba.SOURCE, packages, records)
    return {"added": [path]}
