"""Find and delete what wslcuda has put into caches, and the backups of earlier runs."""

import contextlib
import glob
import os
import re
import shutil
import sys
from typing import Dict, Iterator, List, Optional, Set

from ..apt import apt_lock, downloaded_debs
from ..base import layout, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..installers import uv_cache
from ..state import backups, journal, ownership
from ..toolchain import staging
from . import usage

BUILT_ADDONS = "wheels"
# wslcuda's own caches. Their entries are named by hashes, as nobody's own files are.
_CACHES = {
    "bytecode": r"[0-9a-f]{32}",
    "downloads": r"[0-9a-f]{16}(\.zip.*)?",
    "failures": r"\d+\.json",
    "files": r"(sha256|urls)/([0-9a-f]{64}(\.json|\.part.*)?|\.wslcuda-[0-9a-f]{12}~.*)",
    "index": r"[0-9a-f]{64}",
    "logs": r"build-[a-z0-9-]+\.log",
    "objects": r"[0-9a-f]{32}(\.\d+)?",
    "prefetch": "target",
    "proofs": r"[0-9a-f]{32}\.json",
    "resolver": r"[a-z-]+-v\d+|\.gitignore|CACHEDIR\.TAG",
    BUILT_ADDONS: r"[0-9a-f]{32}(\.lock)?|\.build-\w{8}",
}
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
    """List the folders that `clean` may take something from."""
    owner = system.find_owner(user)
    uv = uv_cache.find_folder() if owner["is_caller"] else owner["home"] + "/.cache/uv"
    return list(filter(os.path.isdir, [*_list_own_caches(owner["home"]), uv]))


def remove_folder(path: str) -> None:
    """Delete what is ours in one of the store's folders."""
    system.become(system.find_owner())
    staging.remove(path)


def measure_caches() -> Dict[str, usage.Size]:
    """Measure the caller's entries in each cache."""
    system.become(system.find_owner())
    return {cache: usage.measure(entries) for cache, entries in _list_entries().items()}


def list_debs() -> List[str]:
    return [*downloaded_debs.list_ours(), *sorted(glob.glob(_DOWNLOADS + "/*"))]


def measure_debs() -> int:
    return usage.measure(list_debs())["bytes"]


def list_runs() -> List[OldRun]:
    """List the caller's own runs, oldest first."""
    caller = system.find_owner()["name"]
    runs: List[OldRun] = []
    for run in journal.read_runs():
        stack = run["stack"] or {}
        venv = str(stack["venv"]) if stack.get("venv") and run["owner"] == caller else None
        backup = _list_backups(venv, run["name"]) if venv else []
        runs.append(
            {
                "name": run["name"],
                "started": run["started"],
                "venv": venv,
                "has_system_part": run["has_system_part"],
                "bytes": usage.measure(f"{venv}/{path}" for path in backup)["bytes"],
            }
        )
    return runs


def clean_home(caches: List[str], runs: List[OldRun]) -> List[str]:
    """Delete these of the caller's, and return the caches that another program is using."""
    system.become(system.find_owner())
    for run in runs:
        journal.retire(run["name"])  # First, so that `undo` never meets half a run.
        paths = _list_backups(run["venv"], run["name"]) if run["venv"] else []
        if run["venv"] and paths:
            ownership.add(run["venv"], [])  # It takes over what only that journal proves.
            ownership.delete(run["venv"], paths)
    busy = []
    for cache, entries in _list_entries().items():
        with _lock(cache + "/.lock") as is_free:
            for entry in entries if is_free and cache in caches else ():
                _delete(entry)
        busy += [cache] if cache in caches and not is_free else []
    uv_cache.forget_deleted()
    return busy


def clean_system(options: Options, check: bool) -> Changes:
    """Do the work of the module `clean`. A saved file goes only if wslcuda had written it."""
    paths, written = list_debs(), _list_written_by_root()
    for part in map(journal.open_system_part, options["runs"]):
        if part.exists:
            entries = part.read()["files"].values()
            saved = (each["saved"] or "" for each in entries if each["was"] in written)
            paths += [path for path in saved if path.startswith(backups.SYSTEM_ROOT + "/")]
            paths.append(part.folder)
    if not check:
        apt_lock.wait()  # apt may be about to unpack one of them.
        for path in paths:
            _delete(path)
        saved_in = backups.SYSTEM_ROOT + "/"  # Now the folders that are left empty.
        ownership.delete(saved_in, (path[len(saved_in) :] for path in paths if saved_in in path))
    return {"removed": paths}


def _list_written_by_root() -> Set[str]:
    states: Set[str] = set()
    for run in journal.list_runs(journal.SYSTEM_ROOT):
        with contextlib.suppress(Problem):
            for entry in journal.open_system_part(run).read()["files"].values():
                # Of a file that was there before, a run may have changed one line alone.
                if entry["was"] is None or entry["was"] in states:
                    states.update(filter(None, entry["becomes"]))
    return states


def _list_own_caches(home: str) -> List[str]:
    roots = dict.fromkeys([home + "/.cache", os.environ.get("XDG_CACHE_HOME") or home + "/.cache"])
    return [f"{root}/wslcuda/{name}" for root in roots for name in _CACHES]


def _list_entries() -> Dict[str, List[str]]:
    """Return wslcuda's entries by their caches."""
    entries: Dict[str, List[str]] = {}
    for cache in filter(os.path.isdir, _list_own_caches(system.find_owner()["home"])):
        names = os.listdir(cache)
        for folder in {"sha256", "urls"} & set(names):
            names += [f"{folder}/{name}" for name in os.listdir(f"{cache}/{folder}")]
        shape = _CACHES[os.path.basename(cache)]
        entries[cache] = [f"{cache}/{name}" for name in sorted(names) if re.fullmatch(shape, name)]
    for entry in uv_cache.list_ours():
        cache = re.split(r"/(?:archive|wheels|sdists|simple|git)-v\d+/", entry)[0]
        entries.setdefault(cache, []).append(entry)
    return entries


def _list_backups(venv: str, run: str) -> List[str]:
    """List a run's journal in an environment, and its copies of files that were ours."""
    part = journal.open_environment_part(venv, run)
    if not part.exists:
        return []
    saved = (layout.to_slashes(entry["saved"] or "") for entry in part.read()["files"].values())
    paths = [path for path in saved if path.startswith(f"{venv}/{ownership.SAVED}/")]
    paths += [f"{part.folder}/{path}" for path in ownership.walk(part.folder)]
    inside = {path[len(venv) + 1 :] for path in paths}
    return sorted(inside - set(ownership.select_unproven(venv, inside)))


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(layout.to_extended_path(path))
    elif os.path.lexists(path):
        os.unlink(path)


@contextlib.contextmanager
def _lock(path: str) -> Iterator[bool]:
    """Yield whether nobody holds this lock of a cache, and keep all from taking it meanwhile."""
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
