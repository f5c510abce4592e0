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


def _try_lock(descriptor: int) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # This file system has no such locks.
    return True
