"""Look into a project's folder, without running anything of the project's."""

import base64
import configparser
import contextlib
import glob
import itertools
import os
import re
import time
from typing import Dict, List, Optional, Set

from ..base import as_user, files, layout, shell, system
from ..base.problem import Problem
from ..base.typed import TypedDict

_WANTED = re.compile(r"(?i).*\.(txt|in|ya?ml|toml|cfg|lock|whl)|setup\.py|\.python-version")
_OF_THE_TREE = re.compile(
    r"(?i).*\.(py|ipynb|md|sh)|readme.*|dockerfile|cog\.yaml|pyproject\.toml|setup\.cfg"
    r"|.*requirements.*\.(txt|in)|.*(conda|env)[^/]*\.ya?ml"
)
_SKIPPED = re.compile(r"\..*|__pycache__|node_modules|site-packages|.*\.egg-info")
# A folder with more entries than this holds data, and only its requirements.txt is looked for.
_MAX_ENTRIES = 2000
_MAX_FILES = 20000
_MAX_SEEN = 300000
_IMPORT = re.compile(rb"(?m)^[ \t\"]*(?:import|from) +(\w+)")
# A change to one of these is a change to what the project needs.
_DATING = ("*.py", "*requirements*", "pyproject.toml", "setup.cfg", "*env*.yml", "*env*.yaml")
_USES = {
    "nvcc": re.compile(rb"cpp_extension(\.load| +import[\w ,(\n]*?\bload)(_inline)?\b"),
    "triton": re.compile(rb"torch\.compile\b|import triton\b|from triton\b"),
    "torchvision": re.compile(rb"torchvision|AutoImageProcessor|AutoProcessor|torch\.hub\."),
    "torchaudio": re.compile(rb"torchaudio"),
}
_MAX_SEARCHED = 3000
_DAY_S = 24 * 3600
_YEAR_S = 365 * _DAY_S
_EARLIEST_S = 45 * _YEAR_S  # Archives that are built to be reproducible have 1970 or 1980.


class Listing(TypedDict):
    path: str  # In full.
    names: Optional[List[str]]  # Of the files that may name packages. None if it is no folder.


class _Survey(TypedDict, total=False):
    uses: Dict[str, str]  # For each of `_USES`, a file and line that has it in any branch.
    lacks_git: bool  # It is a clone, and this machine has no git to read its date with.


class Survey(_Survey):
    files: List[str]  # Its code and what tells how to install that, the shallowest first.
    empty_submodules: List[str]
    idle_since: Optional[str]  # The day of the last change to its code, if that is over a year ago.
    is_dated_by_git: bool


def list_folder(path: str) -> Listing:
    path = layout.make_absolute(path)
    if not os.path.isdir(path):
        return {"path": path, "names": None}
    with contextlib.suppress(OSError), os.scandir(path) as entries:
        names = [
            each.name for each in entries if _WANTED.fullmatch(each.name) and not each.is_dir()
        ]
        return {"path": path, "names": sorted(names)}
    return {"path": path, "names": []}


def survey(path: str) -> Survey:
    """Walk a project, less its data, its environments and its links to other folders."""
    found: List[str] = []
    waiting, seen = [""], 0
    for folder in waiting:  # It grows meanwhile.
        entries = _list_entries(f"{path}/{folder}", _MAX_ENTRIES if folder else _MAX_SEEN)
        seen += len(entries)
        if not (folder and {"pyvenv.cfg", "conda-meta"} & set(entries)):
            names = sorted(entries)
            found += [
                folder + n for n in names if not entries[n] and _OF_THE_TREE.fullmatch(folder + n)
            ]
            waiting += [f"{folder}{n}/" for n in names if entries[n] and not _SKIPPED.fullmatch(n)]
        if seen > _MAX_SEEN or len(found) > _MAX_FILES:
            break
    committed = _find_commit_time(path)
    changed = committed or _find_archive_time(path, found)
    is_idle = changed and time.time() - changed > _YEAR_S
    return {
        "files": found,
        "empty_submodules": _list_empty_submodules(path),
        "idle_since": time.strftime("%Y-%m-%d", time.gmtime(changed)) if is_idle else None,
        "is_dated_by_git": bool(committed),
        "lacks_git": os.path.exists(path + "/.git") and not (committed or _has_git()),
        "uses": _find_uses(path, found),
    }


def _find_uses(path: str, names: List[str]) -> Dict[str, str]:
    found: Dict[str, str] = {}
    code = [
        name
        for name in names
        if name.endswith((".py", ".ipynb")) and not re.match("(tests?|docs?)/", name)
    ]
    for name in code[:_MAX_SEARCHED]:
        with contextlib.suppress(OSError, Problem):
            content = files.read_regular(f"{path}/{name}", 1 << 20)
            for kind, pattern in _USES.items():
                match = None if kind in found else pattern.search(content)
                if match:
                    found[kind] = "{}, line {}".format(
                        name, content.count(b"\n", 0, match.start()) + 1
                    )
    return found


def list_imported(path: str, names: List[str]) -> List[str]:
    """List every top-level module that the code has an import of, however unlikely that runs."""
    found: Set[bytes] = set()
    for name in names:
        if name.endswith((".py", ".ipynb")):
            with contextlib.suppress(OSError, Problem):
                found.update(_IMPORT.findall(files.read_regular(f"{path}/{name}", 1 << 20)))
    return sorted(name.decode() for name in found)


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


def survey_for(path: str, user: Optional[str]) -> Survey:
    return as_user.call(system.find_owner(user), survey, path)


def list_imported_for(path: str, names: List[str], user: Optional[str]) -> List[str]:
    return as_user.call(system.find_owner(user), list_imported, path, names)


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


def _list_entries(folder: str, most: int) -> Dict[str, bool]:
    """Return whether each entry is a folder."""
    try:
        with os.scandir(folder) as entries:  # A folder of data may hold millions.
            found = {
                entry.name: entry.is_dir(follow_symlinks=False)
                for entry in itertools.islice(entries, most + 1)
            }
    except OSError:
        return {}
    if len(found) <= most:
        return found
    return {name: False for name in ["requirements.txt"] if os.path.isfile(folder + name)}


def _list_empty_submodules(path: str) -> List[str]:
    config = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(OSError, Problem, configparser.Error):
        text = files.read_regular(path + "/.gitmodules", 1 << 20).decode("utf-8-sig", "replace")
        config.read_string("\n".join(map(str.strip, text.splitlines())))
    names = (config.get(section, "path", fallback="") for section in config.sections())
    return [name for name in names if name and _is_empty(f"{path}/{name}")]


def _is_empty(folder: str) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return not any(entries)
    return False


def _find_commit_time(path: str) -> Optional[int]:
    folder = path
    while not os.path.exists(folder + "/.git"):
        folder = os.path.dirname(folder)
        # A home with a .git is one of dotfiles.
        if folder in (os.path.expanduser("~"), os.path.dirname(folder)):
            return None
    # Plumbing, and no fetch of a missing object: either could run what .git/config names.
    env = shell.build_environment({"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"})
    for paths in (_DATING, ()):  # A partial clone may lack what the first needs.
        argv = ["git", "-C", path, "rev-list", "-1", "--timestamp", "HEAD", "--", *paths]
        match = re.match(r"\d{1,11} ", shell.run(argv, env, 10).out)
        if match:
            return int(match.group())
    return None


def _has_git() -> bool:
    return shell.run(["git", "--version"]).status != shell.NOT_FOUND


def _find_archive_time(path: str, names: List[str]) -> Optional[int]:
    """Return the time that most of the code has. A zip of a repository gives all its commit's."""
    times: List[int] = []
    for name in [name for name in names if name.endswith(".py")][:200]:
        with contextlib.suppress(OSError):
            times.append(int(os.stat(f"{path}/{name}").st_mtime))
    middle = sorted(times)[len(times) // 2] if times else 0
    is_common = sum(abs(each - middle) < _DAY_S for each in times) > 0.8 * len(times)
    return middle if is_common and middle > _EARLIEST_S else None
