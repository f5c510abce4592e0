"""Keep each file that is about to change, and put it back."""

import contextlib
import os
import shutil
import stat
import tempfile
import time
from typing import Dict, List, NamedTuple, Optional

from ..base import files, layout
from ..base.problem import Json
from . import journal

SYSTEM_ROOT = "/var/backups/wslcuda"


def read_state(path: str) -> Optional[str]:
    """What is there, in a word or two."""
    if os.path.islink(path):
        return format_link_state(os.readlink(path))
    if os.path.isdir(path):
        return "folder"
    return f"file {files.hash_file(path) or 'unreadable'}" if os.path.exists(path) else None


def format_file_state(content: bytes) -> str:
    return "file " + files.hash_bytes(content)


def format_link_state(target: str) -> str:
    return "link " + target


class Backups:
    """A dated folder that keeps files under their full paths. Each is noted in `part`."""

    def __init__(self, root: str, part: Optional[journal.Part]) -> None:
        self._root, self._part = root, part
        self.folder: Optional[str] = None

    def save(self, path: str, becomes: Optional[str]) -> None:
        """`becomes` is the `state` that it is about to get."""
        saved = self._prepare_backup_path(path) if os.path.isfile(path) else None
        if saved:
            shutil.copy2(path, saved)
            with open(saved, "rb" if os.name == "posix" else "ab") as copy:
                os.fsync(copy.fileno())
        self._note(path, saved, becomes)

    def move(self, path: str, becomes: Optional[str] = None) -> None:
        saved = self._prepare_backup_path(path) if os.path.lexists(path) else None
        self._note(path, saved, becomes)
        if saved:
            shutil.move(path, saved)

    def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        self.save(path, format_file_state(content))
        files.write(path, content, mode)

    def link(self, path: str, target: str) -> None:
        self.move(path, format_link_state(target))
        files.link(path, target)

    def _note(self, path: str, saved: Optional[str], becomes: Optional[str]) -> None:
        if self._part is None:
            return
        status = os.lstat(path) if os.path.lexists(path) else None
        first = {
            "was": read_state(path),
            "saved": saved,
            "mode": status and stat.S_IMODE(status.st_mode),
            "owner": [status.st_uid, status.st_gid] if status else [],
            "becomes": [],
        }
        self._part.update(lambda it: it["files"].setdefault(path, first)["becomes"].append(becomes))

    def _prepare_backup_path(self, path: str) -> str:
        if self.folder is None:
            os.makedirs(self._root, exist_ok=True)
            # mkdtemp's mode is 0700: an apt source may hold a password.
            self.folder = tempfile.mkdtemp(dir=self._root, prefix=time.strftime("%Y%m%d-%H%M%S-"))
        place = os.path.join(self.folder, os.path.splitdrive(path)[1].lstrip("/"))
        os.makedirs(os.path.dirname(place), exist_ok=True)
        return place


class Restoration(NamedTuple):
    """The paths of a journal's `files`, by what `undo` does with them."""

    restored: List[str]
    removed: List[str]
    edited: List[str]  # Since the run, so they stay.
    lost: List[str]


def plan_restoration(noted: Dict[str, Json]) -> Restoration:
    found = Restoration([], [], [], [])
    for path, entry in noted.items():
        now, was = read_state(path), entry["was"]
        if now == was and not _needs_moving_back(entry):
            continue
        if was is None:
            (found.removed if now in entry["becomes"] else found.edited).append(path)
        elif now not in (None, was, *entry["becomes"]):
            found.edited.append(path)
        else:
            (found.restored if _has_backup(entry) else found.lost).append(path)
    return found


def restore(path: str, entry: Json) -> None:
    kind, _, target = entry["was"].partition(" ")
    if kind == "link":
        files.link(path, target)
    elif kind == "folder":
        _move_back(entry["saved"], path)
    else:
        size = os.path.getsize(entry["saved"])
        files.write(path, files.read_regular(entry["saved"], size), entry["mode"])
        with contextlib.suppress(PermissionError, AttributeError):  # Windows has no chown.
            os.chown(path, *entry["owner"])


def delete(path: str) -> None:
    (shutil.rmtree if read_state(path) == "folder" else os.unlink)(layout.to_extended_path(path))


def _needs_moving_back(entry: Json) -> bool:
    """A package may have made the folder anew."""
    return entry["was"] == "folder" and os.path.isdir(entry["saved"] or "")


def _has_backup(entry: Json) -> bool:
    return bool(
        entry["was"].startswith("link ") or read_state(entry["saved"] or "") == entry["was"]
    )


def _move_back(saved: str, path: str) -> None:
    """Into a folder that is there, only what that lacks."""
    if os.path.islink(path):
        os.unlink(path)
    if not os.path.exists(path):
        shutil.move(saved, path)
        return
    for name in os.listdir(saved):
        source, place = f"{saved}/{name}", f"{path}/{name}"
        if not os.path.lexists(place) or read_state(source) == read_state(place) == "folder":
            _move_back(source, place)
