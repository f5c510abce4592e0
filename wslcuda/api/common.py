"""Share what every verb does with its hosts and its events."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from wslcuda.engine import fleet
from wslcuda.engine.fleet import FleetHost
from wslcuda.machine.model import Machine
from wslcuda.results import (
    Emit,
    Event,
    HostReport,
    HostT,
    Report,
    SeveralHosts,
)
from wslcuda.settings.request import Verb
from wslcuda.settings.sources import Config
from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.engine.connect import Password
    from wslcuda.engine.workflow import FleetHosts, Planner
    from wslcuda.hosts.sudo import SudoPrompt

Confirm = Callable[[Report[HostReport]], bool]
ANOTHER_RUN = "Another wslcuda run is going on here, so this may be half done."


class Call:
    """One call of a verb: what every verb is given, and the two ways to go over its hosts."""

    def __init__(
        self,
        config: Config,
        on_event: Emit | None,
        sudo_password: "Password",
        vault_password: str | None,
        verb: Verb = "up",
    ) -> None:
        self.emit = _serialize_events(on_event)
        self._config, self._verb = config, verb
        self._sudo_password, self._vault_password = sudo_password, vault_password

    @cached_property
    def sudo(self) -> "SudoPrompt":
        from wslcuda.engine import connect  # `pick` does without it, and without the whole probe.

        return connect.build_sudo_prompt(self._sudo_password)

    def open_hosts(
        self, settings: Mapping[str, object], kind: type[HostT]
    ) -> contextlib.AbstractContextManager[list[FleetHost[HostT]]]:
        return fleet.open_hosts(
            settings, self._config, self._verb, lambda name: kind(name=name), self._vault_password
        )

    def look(
        self,
        settings: Mapping[str, object],
        kind: type[HostT],
        work: Callable[[FleetHost[HostT]], None],
        takes_one_host: bool = False,
    ) -> Report[HostT]:
        """Have `work` fill each host's report. It takes no lock, since it changes no host."""
        from wslcuda.engine import connect

        with self.open_hosts(settings, kind) as hosts:
            connect.connect(
                [require_one_host(hosts)] if takes_one_host else hosts, self.sudo, self.emit
            )
            fleet.run_on_all(hosts, work, self.emit)
        return Report([host.report for host in hosts])

    def change(
        self,
        settings: Mapping[str, object],
        planner: "Planner",
        yes: bool,
        confirm: Confirm | None,
        dry_run: bool,
        prepare: Callable[["FleetHosts"], None] = lambda _: None,
    ) -> Report[HostReport]:
        """Plan for each host, and apply that with consent. `prepare` runs once they are locked."""
        from wslcuda.engine import connect, workflow

        with self.open_hosts(settings, HostReport) as hosts:
            connect.connect(hosts, self.sudo, self.emit, takes_lock=not dry_run)
            prepare(hosts)
            if dry_run:
                return workflow.plan_hosts(hosts, planner, self.emit)[0]
            consent = workflow.Consent(yes, confirm, self.sudo)
            return workflow.plan_and_apply(hosts, planner, consent, self.emit)


def require_one_host(hosts: list[FleetHost[HostT]]) -> FleetHost[HostT]:
    if len(hosts) > 1:
        raise SeveralHosts(f"this takes one host, not {len(hosts)}", "Narrow it with -l.")
    return hosts[0]


def observe_host(host: FleetHost[HostT], sees_places: bool = False) -> Machine:
    """Probe the host, and note its system, driver and GPUs in its report."""
    try:
        from wslcuda.engine import connect

        machine = connect.observe(host.request, host.link, sees_places)
    except Problem:
        if sees_places and connect.names_places(host.request):
            # A refusal, as of a missing conda, still says which machine it is about.
            with contextlib.suppress(Problem):
                observe_host(host)
        raise
    machine.fill_report(host.report)
    return machine


def _serialize_events(on_event: Emit | None) -> Emit:
    """Return an `emit` that calls `on_event` from one thread at a time."""
    lock = threading.Lock()

    def emit(event: Event) -> None:
        # A closed pipe or terminal must not end the run in the middle of a task.
        with lock, contextlib.suppress(OSError):
            if on_event:
                on_event(event)

    return emit
