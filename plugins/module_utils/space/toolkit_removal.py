"""Remove one of the system's toolkits, unless somebody uses it. It is journaled for `undo`."""

import contextlib
import os
from typing import List, Optional

from ..apt import package_names, system_journal
from ..base import system
from ..base.changes import Changes
from ..base.problem import Problem, shorten
from ..base.typed import TypedDict
from ..envs import toolkit_users
from ..nvidia import purge, system_facts, toolkit_state
from ..nvidia.conflicts import Conflicts
from ..nvidia.system_facts import SystemFacts
from . import usage


class Options(TypedDict):
    cuda: str
    approved: Optional[List[str]]


class Removal(TypedDict):
    packages: List[str]
    unseen: List[str]  # The users whose homes only root can look into.


def simulate(series: str) -> Removal:
    facts = system_facts.observe()
    unseen = _require_unused(series)
    found = _find(facts, series)
    return {
        "packages": purge.simulate_removal(found["packages"], bool(facts["system"]["wsl"])),
        "unseen": unseen,
    }


def converge(options: Options, check: bool) -> Changes:
    """Do the work of the module `remove_toolkit`. dpkg leaves each file that is not its own."""
    series, facts = system.require_series(options["cuda"]), system_facts.observe()
    _require_unused(series)
    home = toolkit_state.get_home(series)
    links = [
        toolkit_state.get_link_path(home, name)
        for name, target in toolkit_state.read_compiler_links(home).items()
        if target
    ]
    result = purge.converge(facts, _find(facts, series), options["approved"], check)
    if result["packages"] and not check:
        saved = system_journal.open_backups()
        for path in filter(os.path.lexists, [*links, toolkit_state.get_selection_path(series)]):
            saved.move(path)
        for folder, _, _ in os.walk(home, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
    return {"removed": result["packages"], "log": result["log"]}


def _find(facts: SystemFacts, series: str) -> Conflicts:
    installed = facts["dpkg"]["installed"]
    names = [name for name in installed if package_names.parse_toolkit_series(name) == series]
    return {"sources": [], "keys": {}, "packages": sorted(names), "folders": []}


def _require_unused(series: str) -> List[str]:
    """Refuse a toolkit that is in use, and return the users whose homes could not be read."""
    observed, caller = toolkit_users.observe(), system.find_owner()["name"]
    users = [
        toolkit_users.describe(use)
        for use in observed["uses"]
        if use["cuda"] == series and (use["venv"] or use["user"] != caller)
    ]
    users += usage.list_processes(toolkit_state.get_home(series))
    if users:
        message = f"CUDA {series} is in use by {', '.join(shorten(users))}"
        raise Problem("in-use", message, hint="Remove those first, or move them to another CUDA.")
    return observed["unseen"]
