"""Read, compare and write files. Every command loads this, so slow imports are local."""

import contextlib
import errno
import os
import stat
from typing import BinaryIO, Iterator, Optional, Tuple

from .typed import TypedDict

MAX_BYTES = 64 << 20


class FileInfo(TypedDict, total=False):
    """This is only ever compared as a whole, and a snapshot may hold it empty."""

    sha256: str
    mode: int
    uid: int


class TextFile(TypedDict):
    """This is a file for a role to write."""

    path: str
    text: str


class NotRegular(OSError):
    def __init__(self, path: str) -> None:
        super().__init__(errno.EINVAL, "it is not a regular file", path)


def open_regular(path: str) -> BinaryIO:
    """Open a file for reading, but no pipe or device: those can block or never end."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise NotRegular(path)
    # It may be swapped for a pipe just now.
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise NotRegular(path)
    return open(descriptor, "rb")


def read_at_most(file: BinaryIO, most_bytes: int) -> bytes:
    content = bytearray()
    for chunk in iter(lambda: file.read(1 << 16), b""):
        content += chunk
        if len(content) > most_bytes:
            raise OSError(errno.EFBIG, "it is larger than " + format_limit(most_bytes))
    return bytes(content)


def format_limit(most_bytes: int) -> str:
    return f"{most_bytes >> 20} MiB" if most_bytes >> 20 else f"{most_bytes >> 10} KiB"


def read_regular(path: str, most_bytes: int = MAX_BYTES) -> bytes:
    with open_regular(path) as file:
        return read_at_most(file, most_bytes)


def read_bytes(path: str, most_bytes: int = MAX_BYTES) -> Optional[bytes]:
    """Return None for a file that is absent, closed to us, not regular or too large."""
    try:
        return read_regular(path, most_bytes)
    except OSError:
        return None


def read_text(path: str) -> Optional[str]:
    """Return the file's text. `encode` gives back its very bytes, valid UTF-8 or not."""
    raw = read_bytes(path)
    return None if raw is None else raw.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_link(path: str) -> Optional[str]:
    return os.readlink(path) if os.path.islink(path) else None


def hash_bytes(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()


def hash_file(path: str) -> Optional[str]:
    """Return the sha256 of a regular file of any size, or None if it cannot be read."""
    import hashlib

    digest = hashlib.sha256()
    try:
        with open_regular(path) as file:
            for chunk in iter(lambda: file.read(1 << 20), b""):
                digest.update(chunk)
    except OSError:
        return None
    return digest.hexdigest()


def describe(path: str) -> Optional[FileInfo]:
    content = read_bytes(path)
    if content is None:
        return None
    status = os.lstat(path)
    return {
        "sha256": hash_bytes(content),
        "mode": stat.S_IMODE(status.st_mode),
        "uid": status.st_uid,
    }


def is_system_file(description: Optional[FileInfo], text: str) -> bool:
    """Tell whether `describe` saw root's world-readable file with this text."""
    return description == {"sha256": hash_bytes(encode(text)), "mode": 0o644, "uid": 0}


def write(path: str, content: bytes, mode: int = 0o644) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it."""
    with _replace_atomically(path) as (partial, file):
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        os.chmod(partial, mode)


def name_partial_file(path: str) -> str:
    """Return a new name for a file that is to take the place of `path`."""
    # Wine and Samba hide such a name for good, and Python passes over a hidden .pth file.
    name = ".wslcuda-{}~" if os.name == "posix" else "wslcuda-{}.tmp"
    return os.path.join(os.path.dirname(path), name.format(os.urandom(6).hex()))


@contextlib.contextmanager
def _replace_atomically(path: str) -> Iterator[Tuple[str, BinaryIO]]:
    """Yield a new private file beside `path`, which takes its place unless the block fails."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = name_partial_file(path)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    descriptor = os.open(partial, flags, 0o600)
    try:
        with open(descriptor, "wb") as file:
            yield partial, file
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise


def link(path: str, target: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.lexists(path):
        os.unlink(path)
    os.symlink(target, path)


def link_or_copy(source: str, path: str) -> None:
    """Give a file or a link a second name. Not every file system has hard links."""
    import shutil

    try:
        os.link(source, path, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(source, path, follow_symlinks=False)


def find_nearest_existing(path: str) -> str:
    while not os.path.exists(path) and os.path.dirname(path) != path:
        path = os.path.dirname(path)
    return path
