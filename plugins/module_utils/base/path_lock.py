"""Allow one change to a folder at a time: a run that lost its CLI may still be at work."""

import contextlib
import os
import time
from typing import Iterator

from . import cli_socket


@contextlib.contextmanager
def hold(path: str) -> Iterator[None]:
    """Lock a folder, or a file that is created if need be. Only a file's lock holds over NFS."""
    if os.name == "nt":  # There the work runs in the CLI itself, and ends with it.
        yield
        return
    if os.access(path + "/pyvenv.cfg", os.W_OK):  # A cluster's nodes share an environment.
        path += "/pyvenv.cfg"
    descriptor = os.open(
        path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR | os.O_CREAT, 0o600
    )
    try:
        while not _try_lock(descriptor):
            cli_socket.raise_if_cancelled()
            time.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def try_to_hold(path: str) -> Iterator[bool]:
    """Yield whether the lock was free. Its file is there only while it is held."""
    if os.name == "nt":
        yield True
        return
    with open(path, "ab") as file:
        is_ours = _try_lock(file.fileno())
        # The holder before may have deleted this very file meanwhile.
        is_ours = is_ours and os.fstat(file.fileno()).st_nlink > 0
        try:
            yield is_ours
        finally:
            if is_ours:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)


@contextlib.contextmanager
def share(path: str) -> Iterator[None]:
    """Hold a file's lock beside any number of others, and against one who wants it alone."""
    while os.name != "nt":
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(path, "a+b") as file:
            if _try_lock(file.fileno(), is_shared=True) and os.fstat(file.fileno()).st_nlink:
                yield
                return
        time.sleep(0.2)
    yield


def _try_lock(descriptor: int, is_shared: bool = False) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # This file system has no such locks.
    return True
