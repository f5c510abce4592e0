"""What has been edited in an environment, or put into it, since a run."""

import os
from typing import Dict, List, Set

from . import edits, files, layout, venv_stash
from .distributions import Distribution
from .problem import Json
from .venv_stash import Stash

# What a new environment has at its top, beside the folders of wheels.
_USUAL = (".gitignore", ".lock", "CACHEDIR.TAG", "lib64", "pyvenv.cfg", "wslcuda")


def find_edited(venv: str, stash: Stash, ours: Dict[str, Distribution]) -> Dict[str, List[str]]:
    """Return the edited files of each package that the run installed."""
    was_killed = venv_stash.cut_short(venv) is not None
    # A file that a kill has cut short is no edit.
    whole = {name: each for name, each in ours.items() if not was_killed or each.is_whole()}
    paths = set(edits.find(whole.values(), None if was_killed else _noted_at(stash)))
    owned = {name: paths & each.paths() for name, each in whole.items()} if paths else {}
    return {name: sorted(each) for name, each in owned.items() if each}


def list_edited(edited: Dict[str, List[str]]) -> str:
    paths = sorted(path.rpartition("site-packages/")[2] for it in edited.values() for path in it)
    return ", ".join(paths[:10]) + (f" and {len(paths) - 10} more" if paths[10:] else "")


def find_edited_own(venv: str, stash: Stash, noted: Json) -> List[str]:
    """List the edited ones among the files that came with a new environment itself."""
    if not noted["created"]:
        return []
    digests = noted["created"].get("digests")
    if isinstance(digests, dict):
        differing = (it for it in digests if files.digest_of(f"{venv}/{it}") != digests[it])
        paths = [f"{venv}/{name}" for name in differing]
    else:  # An older journal has only its own time to go by.
        paths = [f"{venv}/{name}" for name in (*_USUAL, *venv_stash.tree(stash.root))]
        paths = [
            it for it in paths if os.path.isfile(it) and os.lstat(it).st_mtime > _noted_at(stash)
        ]
    return [path for path in paths if os.path.isfile(path) and path not in noted["files"]]


def has_strangers(venv: str, stash: Stash, noted: Json, paths: Set[str]) -> bool:
    """Tell whether a new environment holds anything that its run did not write."""
    ours = {*_USUAL, *paths, *venv_stash.tree(stash.root), *noted["created"].get("digests", ())}
    ours |= {path[len(venv) + 1 :] for path in noted["files"]}
    tops = {path.partition("/")[0] for path in ours} | set(layout.wheel_folders(venv))
    if set(os.listdir(venv)) - tops:
        return True
    root = layout.extended(venv)
    for folder, subfolders, names in os.walk(root):
        skipped = ("__pycache__", "wslcuda") if folder == root else ("__pycache__",)
        subfolders[:] = [name for name in subfolders if name not in skipped]
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        found = (os.path.join(folder, name)[len(root) + 1 :] for name in [*names, *links])
        if any(layout.slashed(path) not in ours for path in found):
            return True
    return False


def _noted_at(stash: Stash) -> float:
    return os.path.getmtime(stash.part.folder + "/environment.json")


def is_later(distribution: Distribution, stash: Stash) -> bool:
    # A file's own time may be its wheel's; a folder's is that of the install.
    installed = os.path.getmtime(f"{distribution.root}/{distribution.folder}")
    return installed > _noted_at(stash)
