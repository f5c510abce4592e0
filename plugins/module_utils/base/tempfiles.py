"""Put temporary files where there is room, and in memory if they hold a secret."""

import contextlib
import os
import shutil
import tempfile
from typing import IO, Dict, List, Optional

from . import layout, system

_ENOUGH_BYTES = 256 << 20
_MEMORY = "/dev/shm"
# The server's children inherit this, and so it finds their folders.
_OF_THIS_CONNECTION = "wslcuda-uv-" + os.urandom(6).hex()
_held: Dict[bytes, IO[bytes]] = {}
_folders: List["tempfile.TemporaryDirectory[str]"] = []


def choose_folder(*folders: str) -> str:
    """Return the first folder with enough free space, else the one with the most."""
    free = {}
    for path in folders:
        with contextlib.suppress(OSError):
            if os.access(path, os.W_OK):
                free[path] = min(shutil.disk_usage(path).free, _ENOUGH_BYTES)
    return max(free, key=lambda folder: free[folder], default=folders[-1])


def find_temp_folder() -> str:
    """Return a folder for TMPDIR. /tmp is often a small tmpfs."""
    if not system.IS_LINUX:
        return layout.to_slashes(tempfile.gettempdir())
    return choose_folder(os.environ.get("TMPDIR") or "/tmp", "/var/tmp", "/tmp")


def find_runnable() -> str:
    """Return a folder from which a program may run. Hardened hosts mount /tmp noexec."""
    folder = find_temp_folder()
    is_noexec = system.IS_LINUX and os.statvfs(folder).f_flag & os.ST_NOEXEC
    return os.path.expanduser("~") if is_noexec else folder


def make_workspace() -> str:
    """Make a folder that serves several calls. It goes with the connection, at the latest."""
    return layout.to_slashes(tempfile.mkdtemp(prefix=_OF_THIS_CONNECTION, dir=find_runnable()))


def remove_workspaces() -> None:
    with contextlib.suppress(OSError):
        for entry in os.scandir(find_runnable()):
            is_named = entry.name.startswith(_OF_THIS_CONNECTION)
            if is_named and entry.stat(follow_symlinks=False).st_uid == os.geteuid():
                shutil.rmtree(entry.path, ignore_errors=True)


def open_anonymous() -> IO[bytes]:
    """Open a file that needs no disk space, and goes with the last process that has it open."""
    return tempfile.TemporaryFile(dir=_find_memory_folder())


def write_private(content: bytes) -> str:
    """Return a path where our own programs, and no other user's, can read `content` while we run.

    Only on Linux does it stay off the disk, so elsewhere it must hold no secret.
    """
    # Once a process has given up root, its /proc is closed to its own programs.
    if not system.IS_LINUX or os.stat("/proc/self/fd").st_uid != os.geteuid():
        _folders.append(tempfile.TemporaryDirectory(prefix="wslcuda-", dir=_find_memory_folder()))
        path = layout.to_slashes(_folders[-1].name) + "/file"
        with open(path, "wb") as file:
            file.write(content)
        return path
    if content not in _held:
        _held[content] = open_anonymous()
        _held[content].write(content)
        _held[content].flush()
    return f"/proc/{os.getpid()}/fd/{_held[content].fileno()}"


def release() -> None:
    """Remove those of `write_private`'s files that have a name."""
    while _folders:
        with contextlib.suppress(OSError):
            _folders.pop().cleanup()


def _find_memory_folder() -> Optional[str]:
    return _MEMORY if system.IS_LINUX and os.access(_MEMORY, os.W_OK) else None
