"""Look into a project's folder, without running anything of the project's."""

import base64
import os
import re
import time
from typing import List, Optional

from ..base import as_user, files, layout, shell, system
from ..base.problem import Problem
from ..base.typed import TypedDict

_WANTED = re.compile(r"(?i).*\.(txt|in|ya?ml|toml|cfg)|setup\.py|uv\.lock|\.python-version")
_MAX_ENTRIES = 2000
_YEAR_S = 365 * 24 * 3600


class Listing(TypedDict):
    path: str  # In full.
    names: Optional[List[str]]  # Of the files that may name packages. None if it is no folder.
    idle_since: Optional[str]  # The day of the last commit, if that is over a year ago.


def list_folder(path: str) -> Listing:
    """List the files of a folder and of those directly in it."""
    path = layout.make_absolute(path)
    if not os.path.isdir(path):
        return {"path": path, "names": None, "idle_since": None}
    names = []
    for name in _list_names(path):
        if not name.startswith(".") and os.path.isdir(f"{path}/{name}"):
            inner = _list_names(f"{path}/{name}")
            names += [f"{name}/{file}" for file in inner if "requirements" in (name + file).lower()]
        else:
            names.append(name)
    wanted = [name for name in names if _WANTED.fullmatch(name)]
    return {"path": path, "names": wanted, "idle_since": _find_idle_since(path)}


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
            return sorted(entry.name for _, entry in zip(range(_MAX_ENTRIES), entries))
    except OSError:
        return []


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
