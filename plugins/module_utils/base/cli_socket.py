"""Tell `wslcuda up` how far a long task is, and learn whether it wants us to stop.

Its `rpc.server` holds an abstract datagram socket, named in the environment, and closes it on
Ctrl-C. Work stops only where it calls `raise_if_cancelled`, so dpkg is never cut short.
"""

import json
import os
import subprocess
from typing import Callable, List, Optional

from .problem import Problem
from .typed import TypedDict

VARIABLE = "_WSLCUDA_WATCHER"
PREFETCH_LABEL = "fetching ahead"
BUILD_LABEL = "building"
LABELS = ("downloading", "installing", "removing", "waiting for apt", PREFETCH_LABEL, BUILD_LABEL)
# In place of the socket, where the work runs in the CLI's own process. False means stop.
in_process: List[Callable[[str], bool]] = []


class Progress(TypedDict, total=False):
    """An empty message only asks whether the CLI still listens."""

    label: str
    fraction: float
    size: Optional[int]


def report(label: str, fraction: float, size: Optional[int] = None) -> None:
    _send({"label": label, "fraction": fraction, "size": size})


def raise_if_cancelled(download: Optional["subprocess.Popen[bytes]"] = None) -> None:
    if not _send({}):
        if download is not None:
            download.terminate()
        raise Problem("interrupted", "interrupted")


def _send(message: Progress) -> bool:
    """Send a message, and return whether the CLI still listens."""
    name = os.environ.get(VARIABLE)
    if not name:
        return all(listen(json.dumps(message)) for listen in in_process)
    import socket  # Slow to import, and the probe reports no progress.

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        try:
            channel.sendto(json.dumps(message).encode(), "\0" + name)
        except ConnectionRefusedError:
            return False
        except BlockingIOError:
            pass  # The reader is behind; the next report supersedes this one.
    return True
