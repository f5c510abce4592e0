"""What every verb does with its hosts and its events."""

import contextlib
import threading
from collections.abc import Callable

from wslcuda.engine.fleet import FleetHost
from wslcuda.results import (
    Emit,
    Event,
    HostT,
    UsageError,
)


def build_report_factory(kind: type[HostT]) -> Callable[[str], HostT]:
    return lambda name: kind(name=name)


def require_one_host(members: list[FleetHost[HostT]]) -> FleetHost[HostT]:
    if len(members) > 1:
        raise UsageError(f"this takes one host, not {len(members)}", "Narrow it with -l.")
    return members[0]


def serialize_events(on_event: Emit | None) -> Emit:
    lock = threading.Lock()

    def emit(event: Event) -> None:
        # A closed pipe or terminal must not end the run in the middle of a task.
        with lock, contextlib.suppress(OSError):
            (on_event or ignore)(event)

    return emit


def ignore(_: Event) -> None:
    pass
