"""Remove an environment or a toolkit from a home, and keep each file that is not provably ours."""

import contextlib
import os
from typing import List, Optional

from ..base import files, layout, path_lock, system
from ..base.problem import Problem, shorten
from ..base.typed import TypedDict
from ..envs import jupyter_kernel, leftovers, venv_files
from ..state import ownership
from ..toolchain import store
from . import usage


class Removal(TypedDict):
    freed_bytes: int
    shared_bytes: int
    kept: List[str]
    kernels: List[str]


def simulate(path: str, user: Optional[str]) -> Removal:
    system.become(system.find_owner(user))
    _require_idle(path)
    ours, others = _sort(path)
    size = usage.measure(f"{path}/{name}" for name in ours)
    return {
        "freed_bytes": size["bytes"] - size["shared_bytes"],
        "shared_bytes": size["shared_bytes"],
        "kept": others,
        "kernels": jupyter_kernel.list_folders(path),
    }


def remove(path: str, user: Optional[str]) -> None:
    system.become(system.find_owner(user))
    _require_idle(path)
    with path_lock.hold(path):
        is_environment = not os.path.exists(f"{path}/{store.NOTE}")
        ours, others = _sort(path)
        for kernel in jupyter_kernel.list_folders(path):
            os.unlink(kernel + "/kernel.json")
            with contextlib.suppress(OSError):
                os.rmdir(kernel)
        if is_environment and others:
            leftovers.note(path)
        ownership.delete(path, ours)
    if "pyvenv.cfg" in others:
        _unguard(path)
    with contextlib.suppress(OSError):  # A link to another disk stays too, with its folder.
        os.rmdir(path)


def _sort(path: str) -> ownership.Sorted:
    ours, others = ownership.sort(path)
    if store.describe(path)["note"] and store.NOTE in others:  # From before the manifest.
        return ownership.Sorted(
            [*ours, store.NOTE], [name for name in others if name != store.NOTE]
        )
    return ownership.Sorted(ours, others)


def _unguard(venv: str) -> None:
    """Take our lines, which name files that are gone, out of a venv that the user made."""
    edits = {
        venv_files.ACTIVATE: venv_files.unhook_activate,
        layout.get_pip_conf(venv): venv_files.unguard_pip_conf,
    }
    for name, edit in edits.items():
        path = f"{venv}/{name}"
        text = files.read_text(path)
        if text and edit(text) != text:
            files.write(path, files.encode(edit(text)), os.stat(path).st_mode & 0o777)


def _require_idle(path: str) -> None:
    users = usage.list_processes(path)
    if users:
        message = f"{path} is in use by {', '.join(shorten(users))}"
        raise Problem("in-use", message, hint="End those first.")
