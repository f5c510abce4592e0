"""Measure folders, and find the processes that work in one."""

import contextlib
import glob
import os
import shutil
from typing import Dict, Iterable, Iterator, List, Optional, Tuple

from ..base import as_user, files, system
from ..base.typed import TypedDict


class Size(TypedDict):
    bytes: int
    shared_bytes: int  # Those of them that have a hard link elsewhere, as in uv's cache.


def walk(root: str) -> Iterator[str]:
    """Yield every file and link under `root`, or `root` itself if it is one."""
    if os.path.islink(root) or os.path.isfile(root):
        yield root
        return
    for folder, subfolders, names in os.walk(root):
        links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
        yield from (f"{folder}/{name}" for name in [*names, *links])


def measure(paths: Iterable[str]) -> Size:
    """Add up these files and folders, and count a file with several names once."""
    unseen_links: Dict[Tuple[int, int], int] = {}
    sizes = {}
    for path in (file for root in paths for file in walk(root)):
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            key = status.st_dev, status.st_ino
            sizes[key] = status.st_size
            unseen_links[key] = unseen_links.get(key, status.st_nlink) - 1
    shared = sum(size for key, size in sizes.items() if unseen_links[key] > 0)
    return {"bytes": sum(sizes.values()), "shared_bytes": shared}


def measure_each(paths: List[str], user: Optional[str]) -> Dict[str, Size]:
    return as_user.call(
        system.find_owner(user), lambda: {path: measure([os.path.realpath(path)]) for path in paths}
    )


def list_processes(folder: str) -> List[str]:
    """Name the processes that run a program from `folder`, or have loaded one of its libraries."""
    inside, found = os.path.realpath(folder).rstrip("/") + "/", set()
    for process in glob.glob("/proc/[0-9]*"):
        has_loaded = f" {inside}" in (files.read_text(process + "/maps") or "")
        is_user = has_loaded or _find_program_folder(process).startswith(inside)
        if is_user and process != f"/proc/{os.getpid()}":
            name = (files.read_text(process + "/comm") or "").strip()
            found.add(f"{name if name.isprintable() else '?'} (pid {os.path.basename(process)})")
    return sorted(found)


def _find_program_folder(process: str) -> str:
    """Return where its shell found it. The kernel knows a venv's Python only as the system's."""
    program = (files.read_text(process + "/cmdline") or "").partition("\0")[0]
    if program and "/" not in program:
        entries = (files.read_text(process + "/environ") or "").split("\0")
        path = next((entry[5:] for entry in entries if entry.startswith("PATH=")), "")
        program = shutil.which(program, path=path) or ""
    with contextlib.suppress(OSError, ValueError):
        start = "/" if program.startswith("/") else os.readlink(process + "/cwd")
        return (
            os.path.realpath(os.path.join(start, os.path.dirname(program))) + "/"
            if "/" in program
            else ""
        )
    return ""
