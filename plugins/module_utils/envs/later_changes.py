"""Find what has been edited in an environment, or put into it, since a run."""

import os
from typing import Dict, List, Set

from ..base import files, layout
from ..base.distributions import Distribution
from ..state.journal_schema import EnvironmentJournal
from . import edits, venv_backup
from .venv_backup import Backup

# What a new environment has at its top, beside the folders of wheels.
_USUAL = (".gitignore", ".lock", "CACHEDIR.TAG", "lib64", "pyvenv.cfg", "wslcuda")


def find_edited(venv: str, backup: Backup, ours: Dict[str, Distribution]) -> Dict[str, List[str]]:
    """Return the edited files of each package that the run installed."""
    was_killed = venv_backup.read_interrupted_run(venv) is not None
    # A file that a kill has cut short is no edit.
    complete = {
        name: package for name, package in ours.items() if not was_killed or package.is_complete()
    }
    paths = set(edits.find(complete.values(), None if was_killed else _read_journal_time(backup)))
    owned = (
        {name: paths & package.list_paths() for name, package in complete.items()} if paths else {}
    )
    return {name: sorted(edited) for name, edited in owned.items() if edited}


def format_edited(edited: Dict[str, List[str]]) -> str:
    names = sorted(
        path.rpartition("site-packages/")[2] for paths in edited.values() for path in paths
    )
    listed = ", ".join(names[:10])
    return f"{listed} and {len(names) - 10} more" if len(names) > 10 else listed


def find_edited_base_files(venv: str, backup: Backup, noted: EnvironmentJournal) -> List[str]:
    """List the edited ones among the files that came with a new environment itself."""
    if not noted["created"]:
        return []
    digests = noted["created"].get("digests")
    if isinstance(digests, dict):
        differing = (name for name in digests if files.hash_file(f"{venv}/{name}") != digests[name])
        paths = [f"{venv}/{name}" for name in differing]
    else:  # An older journal has only its own time to go by.
        paths = [f"{venv}/{name}" for name in (*_USUAL, *venv_backup.scan_files(backup.root))]
        paths = [
            path
            for path in paths
            if os.path.isfile(path) and os.lstat(path).st_mtime > _read_journal_time(backup)
        ]
    return [path for path in paths if os.path.isfile(path) and path not in noted["files"]]


def has_foreign_files(
    venv: str, backup: Backup, noted: EnvironmentJournal, paths: Set[str]
) -> bool:
    """Tell whether a new environment holds anything that its run did not write."""
    ours = {*_USUAL, *paths, *venv_backup.scan_files(backup.root)}
    if noted["created"]:
        ours.update(noted["created"].get("digests", ()))
    ours |= {path[len(venv) + 1 :] for path in noted["files"]}
    tops = {path.partition("/")[0] for path in ours} | set(layout.list_wheel_folders(venv))
    if set(os.listdir(venv)) - tops:
        return True
    root = layout.to_extended_path(venv)
    for folder, subfolders, names in os.walk(root):
        skipped = ("__pycache__", "wslcuda") if folder == root else ("__pycache__",)
        subfolders[:] = [name for name in subfolders if name not in skipped]
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        present = (os.path.join(folder, name)[len(root) + 1 :] for name in [*names, *links])
        if any(layout.to_slashes(path) not in ours for path in present):
            return True
    return False


def _read_journal_time(backup: Backup) -> float:
    return os.path.getmtime(backup.part.folder + "/environment.json")


def is_installed_later(distribution: Distribution, backup: Backup) -> bool:
    # A file's own time may be its wheel's; a folder's is that of the install.
    installed = os.path.getmtime(f"{distribution.root}/{distribution.folder}")
    return installed > _read_journal_time(backup)
