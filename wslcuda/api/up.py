"""Plan an install, or make it: the verbs `plan` and `up`."""

import os
from collections.abc import Callable

from wslcuda import lockfile, stored
from wslcuda.api.common import (
    ANOTHER_RUN,
    build_report_factory,
    observe_host,
    require_one_host,
    serialize_events,
)
from wslcuda.engine import connect, fleet, planning, workflow
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.planning import Work
from wslcuda.engine.workflow import Consent
from wslcuda.index import SharedIndexes
from wslcuda.results import (
    Emit,
    HostLock,
    HostReport,
    Report,
)
from wslcuda.settings.sources import Config


def plan(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostReport]:
    """Return what `up` would do.

    It changes nothing, and needs root only for another user's environment.
    """
    emit = serialize_events(on_event)
    indexes = SharedIndexes()

    def plan_beside_others(host: FleetHost[HostReport]) -> Work:
        work = planning.plan(host.request, observe_host(host), host.link, emit, indexes)
        if work.machine.is_busy:
            work.warnings.append(ANOTHER_RUN)
        return work

    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as hosts:
        connect.connect(hosts, connect.build_sudo_prompt(sudo_password), emit)
        return workflow.plan_hosts(hosts, plan_beside_others, emit)[0]


def up(
    *,
    yes: bool = False,
    confirm: Callable[[Report[HostReport]], bool] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostReport]:
    """Plan, apply and verify.

    Changes need consent: `yes`, or a true answer from `confirm`, which gets every host's plan.
    """
    emit, sudo = serialize_events(on_event), connect.build_sudo_prompt(sudo_password)
    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as hosts:
        connect.connect(hosts, sudo, emit, takes_lock=True)
        consent = Consent(yes, confirm, sudo)
        return workflow.plan_and_apply(hosts, _build_planner(emit), consent, emit)


def lock(
    *,
    output: str | os.PathLike[str] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostLock]:
    """Write one host's stack, as it is or as `up` would make it, to `output` or wslcuda.lock."""
    from wslcuda.api import lock

    emit = serialize_events(on_event)
    settings["locked"] = False

    def write(member: FleetHost[HostLock]) -> None:
        host, link = member.report, member.link
        work = planning.plan(member.request, observe_host(member), link, emit)
        locked = lock.build_lock(work, link, host.warnings)
        host.lock_file = stored.write(output or lockfile.NAME, locked, bool(output), host.warnings)
        host.stack = work.stack

    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostLock), vault_password
    ) as members:
        connect.connect([require_one_host(members)], connect.build_sudo_prompt(sudo_password), emit)
        fleet.run_on_all(members, write, emit)
    return Report([member.report for member in members])


def _build_planner(emit: Emit) -> workflow.Planner:
    indexes = SharedIndexes()
    return lambda host: planning.plan(host.request, observe_host(host), host.link, emit, indexes)
