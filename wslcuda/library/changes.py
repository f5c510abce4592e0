"""The verbs that plan a change, and those that make it."""

import os
from collections.abc import Callable

from wslcuda import connecting, fleet, lockfile, pipeline, stages, stored
from wslcuda.connecting import Password
from wslcuda.fleet import Member
from wslcuda.index import SharedIndexes
from wslcuda.library.calls import named, one_at_a_time, only
from wslcuda.library.looking import ANOTHER_RUN, observed
from wslcuda.pipeline import Work
from wslcuda.results import (
    Emit,
    HostLock,
    HostReport,
    Report,
)
from wslcuda.settings.sources import Config
from wslcuda.stages import Consent


def plan(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostReport]:
    """What `up` would do. Changes nothing, and needs root only for another user's environment."""
    emit = one_at_a_time(on_event)
    indexes = SharedIndexes()

    def plan_beside_others(member: Member[HostReport]) -> Work:
        work = pipeline.plan(member.request, observed(member), member.link, emit, indexes)
        if work.machine.is_busy:
            work.warnings.append(ANOTHER_RUN)
        return work

    with fleet.assembled(settings, config, "up", named(HostReport), vault_password) as members:
        connecting.connect(members, connecting.granter(sudo_password), emit)
        return stages.planned(members, plan_beside_others, emit)[0]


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
    emit, granter = one_at_a_time(on_event), connecting.granter(sudo_password)
    with fleet.assembled(settings, config, "up", named(HostReport), vault_password) as members:
        connecting.connect(members, granter, emit, takes_lock=True)
        consent = Consent(yes, confirm, granter)
        return stages.carried_out(members, _planner(emit), consent, emit)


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
    from wslcuda import undoing

    emit, granter = one_at_a_time(on_event), connecting.granter(sudo_password)
    runs: dict[str, undoing.Run | None] = {}

    def find(member: Member[HostReport]) -> None:
        owner = member.request.user if "user" in member.request.typed else None
        runs[member.link.name] = run = undoing.last_run(member.link, owner)
        member.request = undoing.as_of(member.request, run) if run else member.request

    def make(member: Member[HostReport]) -> Work | None:
        run, machine = runs[member.link.name], observed(member)
        return undoing.plan(member.request, run, machine, member.link, emit) if run else None

    with fleet.assembled(settings, config, "up", named(HostReport), vault_password) as members:
        connecting.connect(members, granter, emit, takes_lock=not dry_run)
        fleet.each(members, find, emit)
        for member in members:
            run = runs.get(member.link.name)
            connecting.elevate(member, granter, is_needed=bool(run and run.has_system_part))
        if dry_run:
            return stages.planned(members, make, emit)[0]
        return stages.carried_out(members, make, Consent(yes, confirm, granter), emit)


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
    emit, granter = one_at_a_time(on_event), connecting.granter(sudo_password)

    from wslcuda import switching

    def make(member: Member[HostReport]) -> Work:
        return switching.plan(member.request, observed(member), member.link)

    with fleet.assembled(
        settings | {"cuda": cuda}, config, "up", named(HostReport), vault_password
    ) as members:
        connecting.connect(members, granter, emit, takes_lock=not dry_run)
        if dry_run:
            return stages.planned(members, make, emit)[0]
        return stages.carried_out(members, make, Consent(True, None, granter), emit)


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
    from wslcuda import locking

    emit = one_at_a_time(on_event)
    settings["locked"] = False

    def write(member: Member[HostLock]) -> None:
        host, link = member.report, member.link
        work = pipeline.plan(member.request, observed(member), link, emit)
        locked = locking.lock_of(work, link, host.warnings)
        host.lock_file = stored.write(output or lockfile.NAME, locked, bool(output), host.warnings)
        host.stack = work.stack

    with fleet.assembled(settings, config, "up", named(HostLock), vault_password) as members:
        connecting.connect([only(members)], connecting.granter(sudo_password), emit)
        fleet.each(members, write, emit)
    return Report([member.report for member in members])


def _planner(emit: Emit) -> stages.Planner:
    indexes = SharedIndexes()
    return lambda it: pipeline.plan(it.request, observed(it), it.link, emit, indexes)
