"""Log in to few hosts at a time through any one sshd.

By default sshd drops connections at random once ten have not logged in yet (MaxStartups), and a
jump host sees the logins for every host behind it.
"""

import random
import re
import threading
import time
from collections.abc import Callable

from wslcuda.target import Problem

_AT_ONCE = 8
_PAUSES_S = (0.5, 1, 2, 4)
_DROPPED = re.compile("(kex|ssh)_exchange_identification|Exceeded MaxStartups")
_slots: dict[str, threading.Semaphore] = {}


def log_in_throttled(first_hop: str, log_in: Callable[[], None]) -> None:
    """Log in, and retry if sshd dropped the connection unread: others' logins count too."""
    slots = _slots.setdefault(first_hop, threading.Semaphore(_AT_ONCE))
    for pause_s in (*_PAUSES_S, None):
        try:
            with slots:
                return log_in()
        except Problem as problem:
            output = "\n".join(problem.evidence)
            # A jump host that cannot reach the host ends the same way, and says so first.
            if pause_s is None or not _DROPPED.search(output) or "open failed" in output:
                raise
            time.sleep(pause_s * random.uniform(0.5, 1.5))
    return None
