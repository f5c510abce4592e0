"""What every verb does with its hosts and its events."""

import contextlib
import threading
from collections.abc import Callable

from wslcuda.fleet import Member
from wslcuda.results import (
    Emit,
    Event,
    HostT,
    UsageError,
)


def named(kind: type[HostT]) -> Callable[[str], HostT]:
    return lambda name: kind(name=name)


def only(members: list[Member[HostT]]) -> Member[HostT]:
    if len(members) > 1:
        raise UsageError(f"this takes one host, not {len(members)}", "Narrow it with -l.")
    return members[0]


def one_at_a_time(on_event: Emit | None) -> Emit:
    lock = threading.Lock()

    def emit(event: Event) -> None:
        # A closed pipe or terminal must not end the run in the middle of a task.
        with lock, contextlib.suppress(OSError):
            (on_event or ignore)(event)

    return emit


def ignore(_: Event) -> None:
    pass
