"""What has been edited in an environment, or put into it, since a run."""

import os
from typing import Dict, List, Set

from ..base import files, layout
from ..base.distributions import Distribution
from ..base.problem import Json
from . import edits, venv_backup
from .venv_backup import Backup

# What a new environment has at its top, beside the folders of wheels.
_USUAL = (".gitignore", ".lock", "CACHEDIR.TAG", "lib64", "pyvenv.cfg", "wslcuda")


def find_edited(venv: str, stash: Backup, ours: Dict[str, Distribution]) -> Dict[str, List[str]]:
    """Return the edited files of each package that the run installed."""
    was_killed = venv_backup.read_interrupted_run(venv) is not None
    # A file that a kill has cut short is no edit.
    whole = {name: each for name, each in ours.items() if not was_killed or each.is_complete()}
    paths = set(edits.find(whole.values(), None if was_killed else _read_journal_time(stash)))
    owned = {name: paths & each.list_paths() for name, each in whole.items()} if paths else {}
    return {name: sorted(each) for name, each in owned.items() if each}


def format_edited(edited: Dict[str, List[str]]) -> str:
    paths = sorted(path.rpartition("site-packages/")[2] for it in edited.values() for path in it)
    return ", ".join(paths[:10]) + (f" and {len(paths) - 10} more" if paths[10:] else "")


def find_edited_base_files(venv: str, stash: Backup, noted: Json) -> List[str]:
    """List the edited ones among the files that came with a new environment itself."""
    if not noted["created"]:
        return []
    digests = noted["created"].get("digests")
    if isinstance(digests, dict):
        differing = (it for it in digests if files.hash_file(f"{venv}/{it}") != digests[it])
        paths = [f"{venv}/{name}" for name in differing]
    else:  # An older journal has only its own time to go by.
        paths = [f"{venv}/{name}" for name in (*_USUAL, *venv_backup.scan_files(stash.root))]
        paths = [
            it
            for it in paths
            if os.path.isfile(it) and os.lstat(it).st_mtime > _read_journal_time(stash)
        ]
    return [path for path in paths if os.path.isfile(path) and path not in noted["files"]]


def has_foreign_files(venv: str, stash: Backup, noted: Json, paths: Set[str]) -> bool:
    """Tell whether a new environment holds anything that its run did not write."""
    ours = {
        *_USUAL,
        *paths,
        *venv_backup.scan_files(stash.root),
        *noted["created"].get("digests", ()),
    }
    ours |= {path[len(venv) + 1 :] for path in noted["files"]}
    tops = {path.partition("/")[0] for path in ours} | set(layout.list_wheel_folders(venv))
    if set(os.listdir(venv)) - tops:
        return True
    root = layout.to_extended_path(venv)
    for folder, subfolders, names in os.walk(root):
        skipped = ("__pycache__", "wslcuda") if folder == root else ("__pycache__",)
        subfolders[:] = [name for name in subfolders if name not in skipped]
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        found = (os.path.join(folder, name)[len(root) + 1 :] for name in [*names, *links])
        if any(layout.to_slashes(path) not in ours for path in found):
            return True
    return False


def _read_journal_time(stash: Backup) -> float:
    return os.path.getmtime(stash.part.folder + "/environment.json")


def is_installed_later(distribution: Distribution, stash: Backup) -> bool:
    # A file's own time may be its wheel's; a folder's is that of the install.
    installed = os.path.getmtime(f"{distribution.root}/{distribution.folder}")
    return installed > _read_journal_time(stash)
