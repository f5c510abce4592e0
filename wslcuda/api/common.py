"""Share what every verb does with its hosts and its events."""

import contextlib
import threading
from collections.abc import Callable

from wslcuda.engine.fleet import FleetHost
from wslcuda.machine.model import Machine
from wslcuda.results import (
    Emit,
    Event,
    HostT,
    SeveralHosts,
)
from wslcuda.target import Problem

ANOTHER_RUN = "Another wslcuda run is going on here, so this may be half done."


def build_report_factory(kind: type[HostT]) -> Callable[[str], HostT]:
    return lambda name: kind(name=name)


def require_one_host(hosts: list[FleetHost[HostT]]) -> FleetHost[HostT]:
    if len(hosts) > 1:
        raise SeveralHosts(f"this takes one host, not {len(hosts)}", "Narrow it with -l.")
    return hosts[0]


def observe_host(host: FleetHost[HostT], sees_places: bool = False) -> Machine:
    """Probe the host, and note its system, driver and GPUs in its report."""
    try:
        from wslcuda.engine import connect  # `pick` does without it, and without the whole probe.

        machine = connect.observe(host.request, host.link, sees_places)
    except Problem:
        if sees_places and connect.names_places(host.request):
            # A refusal, as of a missing conda, still says which machine it is about.
            with contextlib.suppress(Problem):
                observe_host(host)
        raise
    machine.fill_report(host.report)
    return machine


def serialize_events(on_event: Emit | None) -> Emit:
    """Return an `emit` that calls `on_event` from one thread at a time."""
    lock = threading.Lock()

    def emit(event: Event) -> None:
        # A closed pipe or terminal must not end the run in the middle of a task.
        with lock, contextlib.suppress(OSError):
            (on_event or ignore)(event)

    return emit


def ignore(_: Event) -> None:
    pass
