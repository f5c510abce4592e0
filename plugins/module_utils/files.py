"""Read, compare, write and set aside files. Every verb loads this, so it imports little up here."""

import os
import stat
from typing import Optional

from .problem import Json


def read_bytes(path: str) -> Optional[bytes]:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def read_text(path: str) -> Optional[str]:
    """The file's text; `encode` gives back its very bytes, valid UTF-8 or not."""
    raw = read_bytes(path)
    return None if raw is None else raw.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_link(path: str) -> Optional[str]:
    return os.readlink(path) if os.path.islink(path) else None


def digest(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()


def describe(path: str) -> Optional[Json]:
    content = read_bytes(path)
    if content is None:
        return None
    status = os.lstat(path)
    return {"sha256": digest(content), "mode": stat.S_IMODE(status.st_mode), "uid": status.st_uid}


def is_system_file(description: Optional[Json], text: str) -> bool:
    """Whether `describe` saw root's world-readable file with this text."""
    return description == {"sha256": digest(encode(text)), "mode": 0o644, "uid": 0}


def write(path: str, content: bytes, mode: int = 0o644) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it."""
    import tempfile

    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    # Wine and Samba hide such a name for good, and Python passes over a hidden .pth file.
    prefix, suffix = (".wslcuda-", "~") if os.name == "posix" else ("wslcuda-", ".tmp")
    descriptor, partial = tempfile.mkstemp(dir=folder, prefix=prefix, suffix=suffix)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.chmod(partial, mode)
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise


def link(path: str, target: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.lexists(path):
        os.unlink(path)
    os.symlink(target, path)


def nearest_existing(path: str) -> str:
    while not os.path.exists(path) and os.path.dirname(path) != path:
        path = os.path.dirname(path)
    return path
