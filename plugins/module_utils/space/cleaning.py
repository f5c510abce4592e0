"""Find and delete caches, NVIDIA's downloaded debs, and the backups of earlier runs."""

import contextlib
import glob
import os
import re
import shutil
import sys
from typing import Iterator, List, Optional

from ..apt import apt_lock
from ..apt.apt_get import ARCHIVES
from ..base import layout, system
from ..base.changes import Changes
from ..base.typed import TypedDict
from ..state import backups, journal
from ..state.journal_schema import FilesJournal
from . import usage

# wslcuda itself runs from these.
_PROGRAMS = re.compile(r"(run|dev|uv)-.*|lab|from-windows")
_NVIDIAS = re.compile(r"cuda|libcu|libn(pp|v|ccl)|nsight|gds-|.*nvidia")
_DOWNLOADS = "/var/cache/wslcuda"


class OldRun(TypedDict):
    name: str
    started: Optional[str]
    venv: Optional[str]
    has_system_part: bool
    bytes: int  # Of its backups in the environment. The system's are root's to see.


class Options(TypedDict):
    runs: List[str]


def list_caches(user: Optional[str]) -> List[str]:
    home = system.find_owner(user)["home"]
    own = sorted(glob.glob(glob.escape(home) + "/.cache/wslcuda/*"))
    paths = [path for path in own if not _PROGRAMS.fullmatch(os.path.basename(path))]
    uv = home + ("/AppData/Local/uv/cache" if os.name == "nt" else "/.cache/uv")
    # uvx runs a tool from there.
    is_running_there = layout.to_slashes(sys.prefix).startswith(uv + "/")
    return [*paths, *([uv] if os.path.isdir(uv) and not is_running_there else [])]


def list_debs() -> List[str]:
    debs = sorted(glob.glob(ARCHIVES + "/*.deb"))
    ours = [path for path in debs if _NVIDIAS.match(os.path.basename(path))]
    return [*ours, *sorted(glob.glob(_DOWNLOADS + "/*"))]


def measure_debs() -> int:
    return usage.measure(list_debs())["bytes"]


def list_runs() -> List[OldRun]:
    """List the caller's own runs, oldest first."""
    caller = system.find_owner()["name"]
    runs: List[OldRun] = []
    for run in journal.read_runs():
        stack = run["stack"] or {}
        venv = str(stack["venv"]) if stack.get("venv") and run["owner"] == caller else None
        runs.append(
            {
                "name": run["name"],
                "started": run["started"],
                "venv": venv,
                "has_system_part": run["has_system_part"],
                "bytes": usage.measure(_list_backups(venv, run["name"]))["bytes"] if venv else 0,
            }
        )
    return runs


def clean_home(caches: List[str], runs: List[OldRun]) -> List[str]:
    """Delete these of the caller's, and return the caches that another program is using."""
    system.become(system.find_owner())
    for run in runs:
        journal.retire(run["name"])  # First, so that `undo` never meets half a run.
        for path in _list_backups(run["venv"], run["name"]) if run["venv"] else ():
            _delete(path)
    busy = []
    for path in set(caches) & set(list_caches(None)):
        with _lock(path + "/.lock") as is_free:
            if is_free:
                _delete(path)
            else:
                busy.append(path)
    return busy


def clean_system(options: Options, check: bool) -> Changes:
    """Do the work of the module `clean`."""
    paths = list_debs()
    for part in map(journal.open_system_part, options["runs"]):
        if part.exists:
            paths += [*_list_saved(part.read(), backups.SYSTEM_ROOT), part.folder]
    if not check:
        apt_lock.wait()  # apt may be about to unpack one of them.
        for path in paths:
            _delete(path)
    return {"removed": paths}


def _list_backups(venv: str, run: str) -> List[str]:
    part = journal.open_environment_part(venv, run)
    return [*_list_saved(part.read(), venv + "/wslcuda/saved"), part.folder] if part.exists else []


def _list_saved(noted: FilesJournal, root: str) -> List[str]:
    """List the dated folders under `root` that hold a run's copies."""
    saved = (entry["saved"] or "" for entry in noted["files"].values())
    names = (re.match(re.escape(root) + r"/\d[\w-]*(?=/)", path) for path in saved)
    return sorted({match.group() for match in names if match})


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(layout.to_extended_path(path))
    elif os.path.lexists(path):
        os.unlink(path)


@contextlib.contextmanager
def _lock(path: str) -> Iterator[bool]:
    """Yield whether no uv holds this lock of its cache, and keep any from taking it meanwhile."""
    if sys.platform == "win32" or not os.path.isfile(path):
        yield True
        return
    import fcntl

    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True
