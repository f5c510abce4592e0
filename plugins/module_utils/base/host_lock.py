"""Allow one changing run on a host at a time.

The lock is on /etc itself: every user can take it, it leaves no file, and it ends with its holder.
"""

import contextlib
import os
import re
import time
from typing import Optional

from . import files, system
from .problem import Problem

HINT = "Run this again once it has ended, or pass --wait."
_PATH = "/etc"


def take() -> None:
    """Hold the lock until this process ends."""
    # More than once, because `is_held` has it for an instant.
    for _ in range(3):
        if _try_lock(is_shared=False) is not None:
            return
        time.sleep(0.05)
    holder = _describe_holder()
    evidence = [f"It is {holder}."] if holder else []
    raise Problem("already-running", "another wslcuda up is running on this host", evidence, HINT)


def is_held() -> bool:
    if not system.IS_LINUX:
        return False
    descriptor = _try_lock(is_shared=True)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def identify() -> str:
    """Return a name that is the same for every way to this host's lock."""
    status = os.stat(_PATH)
    boot = (files.read_text("/proc/sys/kernel/random/boot_id") or "").strip()
    return f"{boot} {status.st_dev} {status.st_ino}"


def _try_lock(is_shared: bool) -> Optional[int]:
    import fcntl

    descriptor = os.open(_PATH, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _describe_holder() -> Optional[str]:
    import pwd

    pattern = rf"(?m)^\d+: FLOCK +\S+ +\w+ +(\d+) +\w+:\w+:{os.stat(_PATH).st_ino} "
    for pid in re.findall(pattern, files.read_text("/proc/locks") or ""):
        with contextlib.suppress(OSError, KeyError):
            return f"process {pid} of {pwd.getpwuid(os.stat('/proc/' + pid).st_uid).pw_name}"
    return None
