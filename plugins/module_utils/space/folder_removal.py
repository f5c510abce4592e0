"""Remove an environment or a toolkit from a home, and keep each file in it that is the user's."""

import contextlib
import os
import re
from typing import List, Optional, Set, Tuple

from ..base import distributions, files, layout, path_lock, system
from ..base.problem import Problem, shorten
from ..base.typed import TypedDict
from ..envs import edits, jupyter_kernel, venv_files
from ..toolchain import store
from . import usage

# What venv, uv, Python and wslcuda write, and no RECORD lists.
_SCAFFOLDING = re.compile(
    r"\.lock|CACHEDIR\.TAG|lib64|pyvenv\.cfg|wslcuda/.*"
    r"|(bin|Scripts)/(pythonw?[\d.t]*(\.exe)?|(de)?[Aa]ctivate[\w.]*|pydoc\.bat)"
    r"|.*/site-packages/(_virtualenv|_wslcuda_environment)\.(py|pth)"
    r"|.*/__pycache__/.*\.pyc|.*\.dist-info/.*"
)


class Removal(TypedDict):
    freed_bytes: int
    kept: List[str]
    kernels: List[str]


def simulate(path: str, user: Optional[str]) -> Removal:
    owner = system.find_owner(user)
    system.become(owner)
    _require_idle(path)
    ours, kept = _sort_files(path)
    size = usage.measure(ours)
    return {
        "freed_bytes": size["bytes"] - size["shared_bytes"],
        "kept": sorted(os.path.relpath(file, path) for file in kept),
        "kernels": jupyter_kernel.list_folders(path, owner["home"]),
    }


def remove(path: str, user: Optional[str]) -> None:
    """Delete what is ours. What tells that comes last, so that a kill can be followed up."""
    owner = system.find_owner(user)
    system.become(owner)
    _require_idle(path)
    with path_lock.hold(path):
        ours, _ = _sort_files(path)
        kernels = jupyter_kernel.list_folders(path, owner["home"])
        for file in [*(folder + "/kernel.json" for folder in kernels), *sorted(ours, key=_rank)]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(layout.to_extended_path(file))
    for root in (*kernels, path):
        for folder, _, _ in os.walk(root, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def _rank(file: str) -> int:
    is_mark = file.endswith(("/pyvenv.cfg", "/wslcuda/constraints.txt", "/" + store.NOTE))
    return 2 if is_mark and ".dist-info/" not in file else int(".dist-info/" in file)


def _require_idle(path: str) -> None:
    users = usage.list_processes(path)
    if users:
        message = f"{path} is in use by {', '.join(shorten(users))}"
        raise Problem("in-use", message, hint="End those first.")


def _sort_files(path: str) -> Tuple[Set[str], Set[str]]:
    """Return the files that are ours to delete, and the user's."""
    present = set(map(layout.to_slashes, usage.walk(path)))
    if os.path.exists(f"{path}/{store.NOTE}"):  # A toolkit's note is written last.
        made_at = os.path.getmtime(f"{path}/{store.NOTE}")
        ours = {f for f in present if os.path.islink(f) or os.lstat(f).st_mtime <= made_at}
        return ours, present - ours
    if not os.path.exists(path + "/pyvenv.cfg"):  # Something else is now where one was.
        return set(), present
    packages = list(distributions.list_installed(path).values())
    listed = {name for package in packages for name in package.list_paths()}
    listed -= set(edits.find(packages))
    listed.update(_list_unedited_settings(path))
    ours = {
        file
        for file in present
        if file[len(path) + 1 :] in listed or _SCAFFOLDING.fullmatch(file[len(path) + 1 :])
    }
    return ours, present - ours


def _list_unedited_settings(venv: str) -> List[str]:
    pip_conf = layout.get_pip_conf(venv)
    unguarded = venv_files.unguard_pip_conf(files.read_text(f"{venv}/{pip_conf}") or "")
    ignored = (files.read_text(venv + "/.gitignore") or "").splitlines()
    is_ours = {pip_conf: "=" not in unguarded, ".gitignore": ignored[-1:] == ["*"]}
    return [name for name in is_ours if is_ours[name]]
