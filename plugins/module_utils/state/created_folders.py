"""A folder that a run made whole, libtorch's or a new conda environment, and taking it back.

It is deleted only while every file is as that run left it. Runs as the folder's owner.
"""

import hashlib
import os
import shutil
from typing import Optional

from ..base import files, layout, system
from ..base.problem import Json
from . import journal

# Our own notes, and what Python writes by merely running.
_NOT_COUNTED = ("wslcuda", "__pycache__")


def get_staging_path(path: str) -> str:
    """Beside it, so that one rename puts it in place or takes it away."""
    return f"{os.path.dirname(path)}/.{os.path.basename(path)}.wslcuda-partial"


def note(folder: str, had_folder: bool, earlier: Optional[str] = None) -> None:
    """`earlier` is the name, beside it, under which what it replaces is kept."""
    run = journal.get_current_run()
    if run:
        made = {"digest": _hash_tree(folder), "had_folder": had_folder, "earlier": earlier}
        journal.open_folder_part(folder, run).update(lambda it: it.update(made=made))


def simulate_undo(path: str, run: str, user: str) -> Json:
    system.become(system.find_owner(user))
    return _inspect(layout.to_slashes(os.path.realpath(path)), run)


def undo(path: str, run: str, check: bool) -> Json:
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
    return {"removed": [path], "added": [path] * bool(work["earlier"])}


def _inspect(path: str, run: str) -> Json:
    made = journal.open_folder_part(path, run).read()["made"] if os.path.isdir(path) else None
    if made is None:
        return {"state": "not-made" if os.path.isdir(path) else "absent"}
    earlier = made["earlier"] and f"{os.path.dirname(path)}/{os.path.basename(made['earlier'])}"
    if earlier and not os.path.isdir(earlier):
        return {"state": "earlier-gone", "earlier": earlier}
    state = "untouched" if _hash_tree(path) == made["digest"] else "changed"
    return {"state": state, "earlier": earlier, "had_folder": made["had_folder"]}


def _hash_tree(root: str) -> str:
    """Of each file's name, size and time."""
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
