"""Remember that a folder holds only what `remove` has kept, so that `up` may use it again."""

import contextlib
import os

from ..base import files


def note(venv: str) -> None:
    files.write(_get_path(venv), b"")


def is_noted(venv: str) -> bool:
    return os.path.exists(_get_path(venv))


def forget(venv: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_get_path(venv))


def _get_path(venv: str) -> str:
    """Return a path outside the folder, in which nothing of wslcuda's is to stay."""
    key = files.hash_bytes(files.encode(os.path.realpath(venv)))[:16]
    return os.path.expanduser("~/.local/state/wslcuda/removed-" + key)
