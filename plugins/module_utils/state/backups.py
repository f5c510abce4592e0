"""Back up each file that is about to change, and restore it."""

import contextlib
import os
import shutil
import stat
import tempfile
import time
from typing import Dict, List, NamedTuple, Optional

from ..base import files, layout
from . import journal
from .journal_schema import FileEntry, FilesJournal

SYSTEM_ROOT = "/var/backups/wslcuda"


def read_state(path: str) -> Optional[str]:
    """Return what is at `path`: "link TARGET", "folder", "file SHA256" or None."""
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
    """Backups keep files under their full paths in a dated folder, and note each in `part`."""

    def __init__(self, root: str, part: Optional[journal.Part[FilesJournal]]) -> None:
        self._root, self._part = root, part
        self.folder: Optional[str] = None

    def save(self, path: str, becomes: Optional[str]) -> None:
        """Copy a file into the backups. `becomes` is the state that it is about to get."""
        saved = self._prepare_backup_path(path) if os.path.isfile(path) else None
        if saved:
            shutil.copy2(path, saved)
            with open(saved, "rb" if os.name == "posix" else "ab") as copy:
                os.fsync(copy.fileno())
        self._note(path, saved, becomes)

    def move(self, path: str, becomes: Optional[str] = None) -> None:
        """Move a file, link or folder into the backups."""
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
        first: FileEntry = {
            "was": read_state(path),
            "saved": saved,
            "mode": stat.S_IMODE(status.st_mode) if status else None,
            "owner": [status.st_uid, status.st_gid] if status else [],
            "becomes": [],
        }
        self._part.update(
            lambda content: content["files"].setdefault(path, first)["becomes"].append(becomes)
        )

    def _prepare_backup_path(self, path: str) -> str:
        if self.folder is None:
            os.makedirs(self._root, exist_ok=True)
            # mkdtemp's mode is 0700: an apt source may hold a password.
            self.folder = tempfile.mkdtemp(dir=self._root, prefix=time.strftime("%Y%m%d-%H%M%S-"))
        backup = os.path.join(self.folder, os.path.splitdrive(path)[1].lstrip("/"))
        os.makedirs(os.path.dirname(backup), exist_ok=True)
        return backup


class Restoration(NamedTuple):
    """A restoration sorts the paths of a journal's `files` by what `undo` does with them."""

    restored: List[str]
    removed: List[str]
    edited: List[str]  # Since the run, so they stay.
    lost: List[str]


def plan_restoration(entries: Dict[str, FileEntry]) -> Restoration:
    plan = Restoration([], [], [], [])
    for path, entry in entries.items():
        now, was = read_state(path), entry["was"]
        if now == was and not _needs_moving_back(entry):
            continue
        if was is None:
            (plan.removed if now in entry["becomes"] else plan.edited).append(path)
        elif now not in (None, was, *entry["becomes"]):
            plan.edited.append(path)
        else:
            (plan.restored if _has_backup(entry) else plan.lost).append(path)
    return plan


def restore(path: str, entry: FileEntry) -> None:
    """Put back a path that `plan_restoration` has listed as restored."""
    kind, _, target = (entry["was"] or "").partition(" ")
    if kind == "link":
        files.link(path, target)
        return
    saved, mode = entry["saved"], entry["mode"]
    assert saved is not None
    if kind == "folder":
        _move_back(saved, path)
        return
    assert mode is not None
    files.write(path, files.read_regular(saved, os.path.getsize(saved)), mode)
    with contextlib.suppress(PermissionError, AttributeError):  # Windows has no chown.
        os.chown(path, *entry["owner"])


def delete(path: str) -> None:
    if read_state(path) == "folder":
        shutil.rmtree(layout.to_extended_path(path))
    else:
        os.unlink(layout.to_extended_path(path))


def _needs_moving_back(entry: FileEntry) -> bool:
    """Tell whether a folder is still in the backups. A package may have made it anew."""
    return entry["was"] == "folder" and os.path.isdir(entry["saved"] or "")


def _has_backup(entry: FileEntry) -> bool:
    was = entry["was"] or ""
    return was.startswith("link ") or read_state(entry["saved"] or "") == was


def _move_back(saved: str, path: str) -> None:
    """Move `saved` to `path`. A folder that is there gets only what it lacks."""
    if os.path.islink(path):
        os.unlink(path)
    if not os.path.exists(path):
        shutil.move(saved, path)
        return
    for name in os.listdir(saved):
        source, destination = f"{saved}/{name}", f"{path}/{name}"
        if (
            not os.path.lexists(destination)
            or read_state(source) == read_state(destination) == "folder"
        ):
            _move_back(source, destination)
