"""The verbs that plan a change, and those that make it."""

import os
from collections.abc import Callable

from wslcuda import lockfile, stored
from wslcuda.api.common import build_report_factory, require_one_host, serialize_events
from wslcuda.api.status import ANOTHER_RUN, observe_host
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
    """What `up` would do. Changes nothing, and needs root only for another user's environment."""
    emit = serialize_events(on_event)
    indexes = SharedIndexes()

    def plan_beside_others(member: FleetHost[HostReport]) -> Work:
        work = planning.plan(member.request, observe_host(member), member.link, emit, indexes)
        if work.machine.is_busy:
            work.warnings.append(ANOTHER_RUN)
        return work

    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as members:
        connect.connect(members, connect.build_sudo_prompt(sudo_password), emit)
        return workflow.plan_hosts(members, plan_beside_others, emit)[0]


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
    emit, granter = serialize_events(on_event), connect.build_sudo_prompt(sudo_password)
    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as members:
        connect.connect(members, granter, emit, takes_lock=True)
        consent = Consent(yes, confirm, granter)
        return workflow.plan_and_apply(members, _build_planner(emit), consent, emit)


def undo(
    *,
    yes: bool = False,
    confirm: Callable[[Report[HostReport]], bool] | None = None,
    dry_run: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostReport]:
    """Take back the caller's last `up`. It needs consent as that does, and root if that did."""
    from wslcuda.api import undo

    emit, granter = serialize_events(on_event), connect.build_sudo_prompt(sudo_password)
    runs: dict[str, undo.Run | None] = {}

    def find(member: FleetHost[HostReport]) -> None:
        owner = member.request.user if "user" in member.request.typed else None
        runs[member.link.name] = run = undo.read_last_run(member.link, owner)
        member.request = undo.adapt_request(member.request, run) if run else member.request

    def make(member: FleetHost[HostReport]) -> Work | None:
        run, machine = runs[member.link.name], observe_host(member)
        return undo.plan_undo(member.request, run, machine, member.link, emit) if run else None

    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as members:
        connect.connect(members, granter, emit, takes_lock=not dry_run)
        fleet.run_on_all(members, find, emit)
        for member in members:
            run = runs.get(member.link.name)
            connect.elevate(member, granter, is_needed=bool(run and run.has_system_part))
        if dry_run:
            return workflow.plan_hosts(members, make, emit)[0]
        return workflow.plan_and_apply(members, make, Consent(yes, confirm, granter), emit)


def use(
    cuda: str,
    *,
    dry_run: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostReport]:
    """Make a toolkit that is installed the default. Each environment keeps its own."""
    emit, granter = serialize_events(on_event), connect.build_sudo_prompt(sudo_password)

    from wslcuda.api import use

    def make(member: FleetHost[HostReport]) -> Work:
        return use.plan_switch(member.request, observe_host(member), member.link)

    with fleet.open_hosts(
        settings | {"cuda": cuda}, config, "up", build_report_factory(HostReport), vault_password
    ) as members:
        connect.connect(members, granter, emit, takes_lock=not dry_run)
        if dry_run:
            return workflow.plan_hosts(members, make, emit)[0]
        return workflow.plan_and_apply(members, make, Consent(True, None, granter), emit)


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
    return lambda it: planning.plan(it.request, observe_host(it), it.link, emit, indexes)
