"""Take away the folders of a store that one run made, unless something has come to use them."""

import contextlib
import os
from typing import List, Optional, Sequence

from ..base import system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import Account
from ..base.typed import TypedDict
from ..envs import activation
from ..nvidia import toolkit_state
from ..state import ownership, record
from ..toolchain import staging, store


class Options(TypedDict):
    """These are the options of the module `undo_toolchain`."""

    run: str
    in_home: bool


def list_unused_in_home(run: str, user: Optional[str], leaving: Optional[str]) -> List[str]:
    """List the run's folders in a home that nothing uses but the environment `leaving`."""
    owner = system.find_owner(user)
    system.become(owner)
    return _list_unused_in_home(run, owner, leaving)


def list_unused_in_system(run: str, deleted: Sequence[str]) -> List[str]:
    """List the run's compilers that no toolkit links to, once the `deleted` links have gone."""
    used = [
        target
        for toolkit in toolkit_state.observe()["found"]
        for name, target in toolkit["compiler_links"].items()
        if target and toolkit_state.get_link_path(toolkit["path"], name) not in deleted
    ]
    return _drop_used(store.list_folders(store.SYSTEM), run, used)


def list_kept(paths: List[str], user: Optional[str]) -> List[str]:
    """List the files of these folders that will stay, because they are not provably ours."""
    if user:
        system.become(system.find_owner(user))
    others = ((path, ownership.sort(path).others) for path in paths)
    return [f"{path}/{name}" for path, names in others for name in names if name != store.NOTE]


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `undo_toolchain`."""
    if options["in_home"]:
        paths = _list_unused_in_home(options["run"], system.find_caller(), None)
    else:
        paths = list_unused_in_system(options["run"], [])
    if not check:
        for path in paths:
            staging.remove(path)
    return {"removed": paths}


def _list_unused_in_home(run: str, owner: Account, leaving: Optional[str]) -> List[str]:
    used: List[str] = []
    for venv in record.list_environments(owner, record.read(owner)):
        with contextlib.suppress(Problem, OSError):
            if venv != leaving:
                used += activation.read_venv(venv)["variables"].values()
    folders = store.list_folders(store.get_root(owner["home"]))
    unused = _drop_used(folders, run, used)
    # A toolkit that stays keeps its compiler.
    for folder in folders:
        if folder["path"] not in unused:
            used += filter(None, folder["compiler_links"].values())
    return _drop_used(folders, run, used)


def _drop_used(folders: Sequence[store.Folder], run: str, used: Sequence[str]) -> List[str]:
    return [
        folder["path"]
        for folder in folders
        if folder["note"]
        and folder["note"]["run"] == run
        and not any((path + os.sep).startswith(folder["path"] + os.sep) for path in used)
    ]
