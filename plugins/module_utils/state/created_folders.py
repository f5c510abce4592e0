"""Note a folder that a run created, libtorch's or a new conda environment, and undo that.

It is deleted only while every file is as that run left it. This runs as the folder's owner.
"""

import hashlib
import os
import shutil
from typing import Optional

from ..base import files, layout, system
from ..base.changes import Changes
from ..base.typed import TypedDict
from . import journal, ownership
from .journal_schema import CreatedFolder

# Our own notes, and what Python writes by merely running.
_NOT_COUNTED = ("wslcuda", "__pycache__")


class _FolderUndo(TypedDict):
    state: str  # absent, not-made, earlier-gone, changed or untouched.


class FolderUndo(_FolderUndo, total=False):
    earlier: Optional[str]  # Where the folder that it replaced is kept.
    had_folder: bool


class Options(TypedDict):
    run: str
    path: str


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `undo_folder`."""
    return undo(options["path"], options["run"], check)


def get_staging_path(path: str) -> str:
    """Return a path beside `path`, so that one rename puts a folder in place or takes it away."""
    return f"{os.path.dirname(path)}/.{os.path.basename(path)}.wslcuda-partial"


def note(folder: str, had_folder: bool, earlier: Optional[str] = None) -> None:
    """Note the folder in the journal. What it replaces is kept beside it, named `earlier`."""
    run = journal.get_current_run()
    if run:
        ownership.add(folder, ownership.walk(folder))
        made: CreatedFolder = {
            "digest": "",
            "had_folder": had_folder,
            "earlier": earlier,
        }
        journal.open_folder_part(folder, run).update(lambda content: content.update({"made": made}))


def simulate_undo(path: str, run: str, user: str) -> FolderUndo:
    system.become(system.find_owner(user))
    return _inspect(layout.to_slashes(os.path.realpath(path)), run)


def undo(path: str, run: str, check: bool) -> Changes:
    path = layout.to_slashes(os.path.realpath(path))
    work = _inspect(path, run)
    if work["state"] != "untouched":
        return {}
    if not check:
        staging = get_staging_path(path)
        shutil.rmtree(staging, ignore_errors=True)
        os.rename(path, staging)
        if work["earlier"]:
            os.rename(work["earlier"], path)
        elif work["had_folder"]:
            os.mkdir(path)
        shutil.rmtree(staging, ignore_errors=True)
    return {"removed": [path], "added": [path] if work["earlier"] else []}


def _inspect(path: str, run: str) -> FolderUndo:
    made = journal.open_folder_part(path, run).read()["made"] if os.path.isdir(path) else None
    if made is None:
        return {"state": "not-made" if os.path.isdir(path) else "absent"}
    earlier = None
    if made["earlier"]:
        earlier = f"{os.path.dirname(path)}/{os.path.basename(made['earlier'])}"
    if earlier and not os.path.isdir(earlier):
        return {"state": "earlier-gone", "earlier": earlier}
    if made["digest"]:
        is_untouched = _hash_tree(path) == made["digest"]
    else:
        is_untouched = not ownership.sort(path, with_wheels=False).others
    state = "untouched" if is_untouched else "changed"
    return {"state": state, "earlier": earlier, "had_folder": made["had_folder"]}


def _hash_tree(root: str) -> str:
    """Return a hash of each file's name, size and time, as journals had it before manifests."""
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(root):
        ignored = _NOT_COUNTED if folder == root else _NOT_COUNTED[1:]
        subfolders[:] = sorted(name for name in subfolders if name not in ignored)
        links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
        for name in sorted(names) + links:
            status = os.lstat(f"{folder}/{name}")
            line = f"{folder[len(root) :]}/{name}\0{status.st_size} {status.st_mtime_ns}\n"
            digest.update(files.encode(line))
    return digest.hexdigest()
