"""Look into a project's folder, without running anything of the project's."""

import base64
import contextlib
import glob
import os
import re
import time
from typing import List, Optional

from ..base import as_user, files, layout, shell, system
from ..base.problem import Problem
from ..base.typed import TypedDict

_WANTED = re.compile(r"(?i).*\.(txt|in|ya?ml|toml|cfg|lock)|setup\.py|\.python-version")
# A subfolder with more entries than this holds data, and only its requirements.txt is looked for.
_MAX_ENTRIES = 2000
_YEAR_S = 365 * 24 * 3600


class Listing(TypedDict):
    path: str  # In full.
    names: Optional[List[str]]  # Of the files that may name packages. None if it is no folder.
    has_src: bool  # Whether its packages lie in src, where Python does not find them by itself.
    idle_since: Optional[str]  # The day of the last commit, if that is over a year ago.


def list_folder(path: str) -> Listing:
    """List the files of a folder and of those directly in it."""
    path = layout.make_absolute(path)
    if not os.path.isdir(path):
        return {"path": path, "names": None, "has_src": False, "idle_since": None}
    names = []
    with contextlib.suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.name.startswith(".") and entry.is_dir():
                inner = (f"{entry.name}/{name}" for name in _list_names(entry.path))
                names += [name for name in inner if "requirements" in name.lower()]
            elif _WANTED.fullmatch(entry.name):
                names.append(entry.name)
    return {
        "path": path,
        "names": sorted(filter(_WANTED.fullmatch, names)),
        "has_src": bool(glob.glob(glob.escape(path) + "/src/*/__init__.py")),
        "idle_since": _find_idle_since(path),
    }


def find_projects(folder: str, patterns: List[str]) -> List[str]:
    """Return the pyproject.toml of each folder that one of the patterns names."""
    found = (
        glob.glob(f"{glob.escape(folder)}/{each}/pyproject.toml", recursive=True)
        for each in patterns
    )
    return sorted({layout.make_absolute(path) for paths in found for path in paths})


def find_projects_for(folder: str, patterns: List[str], user: Optional[str]) -> List[str]:
    return as_user.call(system.find_owner(user), find_projects, folder, patterns)


def list_folder_for(path: str, user: Optional[str]) -> Listing:
    owner = system.find_owner(user)
    return as_user.call(owner, list_folder, system.expand_path(path, owner))


def read_for(path: str, user: Optional[str], most_bytes: int) -> str:
    """Return a file's content in base64, because a reply is JSON."""
    owner = system.find_owner(user)

    def read() -> str:
        content = files.read_regular(system.expand_path(path, owner), most_bytes)
        return base64.b64encode(content).decode()

    try:
        return as_user.call(owner, read)
    except OSError as error:
        raise Problem("bad-setting", f"cannot read {path}: {error.strerror}") from None


def _list_names(folder: str) -> List[str]:
    try:
        with os.scandir(folder) as entries:  # A folder of data may hold millions.
            names = [entry.name for _, entry in zip(range(_MAX_ENTRIES + 1), entries)]
    except OSError:
        return []
    if len(names) <= _MAX_ENTRIES:
        return names
    return [name for name in ["requirements.txt"] if os.path.isfile(f"{folder}/{name}")]


def _find_idle_since(path: str) -> Optional[str]:
    folder = path
    while not os.path.exists(folder + "/.git"):
        folder = os.path.dirname(folder)
        # A home with a .git is one of dotfiles.
        if folder in (os.path.expanduser("~"), os.path.dirname(folder)):
            return None
    # Plumbing, and no fetch of a missing object: either could run what .git/config names.
    env = shell.build_environment({"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"})
    commit = shell.run(["git", "-C", folder, "cat-file", "commit", "HEAD"], env, 10).out
    match = re.search(r"(?m)^committer .*> (\d{1,11}) ", commit)
    if not match or time.time() - int(match.group(1)) < _YEAR_S:
        return None
    return time.strftime("%Y-%m-%d", time.gmtime(int(match.group(1))))
