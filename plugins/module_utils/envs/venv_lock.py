"""Allow one change to an environment at a time: a run that lost its CLI may still roll back."""

import contextlib
import os
import time
from typing import Iterator

from ..base import cli_socket


@contextlib.contextmanager
def hold(venv: str) -> Iterator[None]:
    if os.name == "nt":  # There the work runs in the CLI itself, and ends with it.
        yield
        return
    descriptor = os.open(venv, os.O_RDONLY)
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
        pass  # NFS locks no folders.
    return True
