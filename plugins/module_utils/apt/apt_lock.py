"""Find who holds apt's and dpkg's locks, without root, and wait for them."""

import contextlib
import os
import re
import time
from typing import Optional

from ..base import cli_socket, files
from ..base.problem import Problem

WAIT_S = 600
_LOCKS = (
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/apt/lists/lock",
    "/var/cache/apt/archives/lock",
)


def find_holder() -> Optional[str]:
    held = re.findall(
        r"(?m)^\d+: POSIX +\S+ +WRITE +(\d+) +(\w+):(\w+):(\d+)",
        files.read_text("/proc/locks") or "",
    )
    for path in _LOCKS:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            for pid, major, minor, inode in held:
                # On overlayfs and btrfs, stat names a virtual device, and the list another.
                is_there = status.st_dev == os.makedev(int(major, 16), int(minor, 16))
                if int(inode) == status.st_ino and (is_there or os.major(status.st_dev) == 0):
                    name = (files.read_text(f"/proc/{pid}/comm") or "a program").strip()
                    return f"{name} (process {pid})"
    return None


def wait() -> None:
    """Wait until the locks are free. apt would too, but silently, and not for all of them."""
    started = time.monotonic()
    while True:
        cli_socket.raise_if_cancelled()
        holder, waited = find_holder(), time.monotonic() - started
        if holder is None:
            return
        if waited > WAIT_S:
            message = f"{holder} has held apt's lock for {WAIT_S // 60} minutes"
            raise Problem("apt-locked", message, hint="Let it end, then run this again.")
        cli_socket.report("waiting for apt", waited / WAIT_S)
        time.sleep(0.5)
