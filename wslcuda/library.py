"""The verbs. Each takes the settings as keyword arguments, named as in a settings file."""

import contextlib
import os
import threading
from collections.abc import Callable

from wslcuda import connecting, fleet, lockfile, pipeline, stages, stored, switching
from wslcuda.connecting import Password
from wslcuda.fleet import Member
from wslcuda.index import SharedIndexes
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.pipeline import Emit, Work
from wslcuda.results import (
    Error,
    Event,
    Finding,
    Host,
    HostChecks,
    HostFindings,
    HostLock,
    HostReport,
    HostStatus,
    HostT,
    HostVariables,
    Pick,
    Report,
    UsageError,
)
from wslcuda.settings.sources import Config
from wslcuda.stages import Consent


def observe(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Machine:
    """One machine as the probe sees it. Changes nothing and needs no root."""
    with fleet.assembled(settings, config, "up", _named(Host), vault_password) as members:
        member = _only(members)
        connecting.connect(members, connecting.granter(sudo_password), _ignore)
        if member.is_ok:
            with member.guarded():
                return pipeline.observe(member.request, member.link)
    raise RuntimeError(str(member.report.error))


def status(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostStatus]:
    """The driver, GPUs, toolkits and environments."""

    def look(member: Member[HostStatus]) -> None:
        host, machine = member.report, _observed(member)
        host.toolkits, host.environments = machine.toolkits, machine.environments
        if not machine.gpus:
            host.warnings.append(nvidia_smi.why_no_gpu(machine.evidence["nvidia_smi"]))

    emit = _one_at_a_time(on_event)
    with fleet.assembled(settings, config, "up", _named(HostStatus), vault_password) as members:
        connecting.connect(members, connecting.granter(sudo_password), emit)
        fleet.each(members, look, emit)
    return Report([member.report for member in members])


def pick(*, config: Config = None, vault_password: str | None = None, **settings: object) -> Pick:
    """The stack for one machine, real or described, with its reasons and install commands."""
    from wslcuda import picking  # Jinja2 takes long to import, and only this verb needs it.

    result = Pick()
    with fleet.assembled(settings, config, "pick", _named(Host), vault_password) as members:
        member = _only(members)
        with member.guarded():
            picking.answer(member.request, member.link, result)
    result.result, result.error = member.report.result, member.report.error
    return result


def plan(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostReport]:
    """What `up` would do. Changes nothing, and needs root only for another user's environment."""
    emit = _one_at_a_time(on_event)
    with fleet.assembled(settings, config, "up", _named(HostReport), vault_password) as members:
        connecting.connect(members, connecting.granter(sudo_password), emit)
        return stages.planned(members, _planner(emit), emit)[0]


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
    emit, granter = _one_at_a_time(on_event), connecting.granter(sudo_password)
    with fleet.assembled(settings, config, "up", _named(HostReport), vault_password) as members:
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

    emit, granter = _one_at_a_time(on_event), connecting.granter(sudo_password)
    runs: dict[str, undoing.Run | None] = {}

    def find(member: Member[HostReport]) -> None:
        runs[member.link.name] = run = undoing.last_run(member.link)
        member.request = undoing.as_of(member.request, run) if run else member.request

    def make(member: Member[HostReport]) -> Work | None:
        run, machine = runs[member.link.name], _observed(member)
        return undoing.plan(member.request, run, machine, member.link, emit) if run else None

    with fleet.assembled(settings, config, "up", _named(HostReport), vault_password) as members:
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
    emit, granter = _one_at_a_time(on_event), connecting.granter(sudo_password)

    def make(member: Member[HostReport]) -> Work:
        return switching.plan(member.request, _observed(member), member.link)

    with fleet.assembled(
        settings | {"cuda": cuda}, config, "up", _named(HostReport), vault_password
    ) as members:
        connecting.connect(members, granter, emit, takes_lock=not dry_run)
        if dry_run:
            return stages.planned(members, make, emit)[0]
        return stages.carried_out(members, make, Consent(True, None, granter), emit)


def env(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostVariables]:
    """The variables with which an environment, or a toolkit alone, is used."""

    def look(member: Member[HostVariables]) -> None:
        switching.fill_variables(member.request, _observed(member), member.link, member.report)

    with fleet.assembled(settings, config, "up", _named(HostVariables), vault_password) as members:
        connecting.connect([_only(members)], connecting.granter(sudo_password), _ignore)
        fleet.each(members, look, _ignore)
    return Report([member.report for member in members])


def lock(
    *,
    output: str | os.PathLike[str] = lockfile.NAME,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostLock]:
    """Write one host's stack to the file `output`: as it is, or as `up` would make it."""
    from wslcuda import locking

    emit = _one_at_a_time(on_event)
    settings["locked"] = False

    def write(member: Member[HostLock]) -> None:
        host, link = member.report, member.link
        work = pipeline.plan(member.request, _observed(member), link, emit)
        host.lock_file = stored.write(output, locking.lock_of(work, link, host.warnings))
        host.stack = work.stack

    with fleet.assembled(settings, config, "up", _named(HostLock), vault_password) as members:
        connecting.connect([_only(members)], connecting.granter(sudo_password), emit)
        fleet.each(members, write, emit)
    return Report([member.report for member in members])


def doctor(
    *,
    save: str | os.PathLike[str] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostFindings]:
    """What is wrong with a machine and one environment. `save` names a file for a snapshot."""
    from wslcuda import examining
    from wslcuda.diagnosis import doctor

    def judge(member: Member[HostFindings]) -> None:
        host, link = member.report, member.link
        emit(Event("started", "examine", host=host.name))
        case = examining.examine(member.request, link, host, imports=True)
        emit(Event("finished", "examine", host=host.name))
        if save:
            examining.save(case, member.link, save)
        host.findings = doctor.findings(case)
        if any(each.severity == "error" for each in host.findings):
            host.result = "failed"

    emit = _one_at_a_time(on_event)
    with fleet.assembled(
        settings, config, "doctor", _named(HostFindings), vault_password
    ) as members:
        connecting.connect(
            [_only(members)] if save else members, connecting.granter(sudo_password), emit
        )
        fleet.each(members, judge, emit)
    return Report([member.report for member in members])


def explain(text: str) -> list[Finding]:
    """The likely causes of an error or a log, the likeliest first; none if it is unknown."""
    from wslcuda.diagnosis import explaining

    return explaining.findings(text)


def verify(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostChecks]:
    """Run the checks on any environment. Changes nothing."""
    from wslcuda import examining

    def check(member: Member[HostChecks]) -> None:
        host, link = member.report, member.link
        emit(Event("started", "check", host=host.name))
        case = examining.examine(member.request, link, host, imports=False)
        host.checks = examining.checks(case, link)
        emit(Event("finished", "check", host=host.name))
        hint = "For the cause, run: " + member.request.command(extension=False, model=None)
        host.error = Error.of_checks(host.checks, hint)
        host.result = "failed" if host.error else "ok"

    emit = _one_at_a_time(on_event)
    with fleet.assembled(settings, config, "doctor", _named(HostChecks), vault_password) as members:
        connecting.connect(members, connecting.granter(sudo_password), emit)
        fleet.each(members, check, emit)
    return Report([member.report for member in members])


def _observed(member: Member[HostT]) -> Machine:
    machine = pipeline.observe(member.request, member.link)
    machine.describe_in(member.report)
    return machine


def _planner(emit: Emit) -> stages.Planner:
    indexes = SharedIndexes()
    return lambda it: pipeline.plan(it.request, _observed(it), it.link, emit, indexes)


def _named(kind: type[HostT]) -> Callable[[str], HostT]:
    return lambda name: kind(name=name)


def _only(members: list[Member[HostT]]) -> Member[HostT]:
    if len(members) > 1:
        raise UsageError(f"this takes one host, not {len(members)}", "Narrow it with -l.")
    return members[0]


def _one_at_a_time(on_event: Emit | None) -> Emit:
    lock = threading.Lock()

    def emit(event: Event) -> None:
        # A closed pipe or terminal must not end the run in the middle of a task.
        with lock, contextlib.suppress(OSError):
            (on_event or _ignore)(event)

    return emit


def _ignore(_: Event) -> None:
    pass
