"""The verbs. Each takes the settings as keyword arguments, named as in a settings file."""

import contextlib
import threading
from collections.abc import Callable

from wslcuda import fleet, pipeline
from wslcuda.fleet import Member
from wslcuda.hosts.sudo import AskPassword, Granter
from wslcuda.index import SharedIndexes
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.pipeline import Emit, Plan
from wslcuda.results import (
    Event,
    Host,
    HostReport,
    HostStatus,
    HostT,
    Pick,
    Report,
    UsageError,
)
from wslcuda.settings.sources import Config
from wslcuda.target import Problem, driver_state

Password = str | AskPassword | None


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
        _connect(members, _granter(sudo_password), _ignore)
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
        _connect(members, _granter(sudo_password), emit)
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
        _connect(members, _granter(sudo_password), emit)
        return _planned(members, emit)[0]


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
    from wslcuda import changing, rollout

    emit, granter = _one_at_a_time(on_event), _granter(sudo_password)
    with fleet.assembled(settings, config, "up", _named(HostReport), vault_password) as members:
        _connect(members, granter, emit, takes_lock=True)
        report, plans = _planned(members, emit)
        busy = [each for each in members if each.is_ok and each.report.steps]
        is_confirmed = not busy or yes or bool(confirm and confirm(report))
        for member in busy:
            planned = plans[member.report.name]
            with member.guarded():
                if not is_confirmed:
                    hint = "To go ahead without being asked, pass --yes."
                    raise Problem("not-confirmed", "the plan was not confirmed", hint=hint)
                alone = planned.solution.request.command(no_system=True, install_driver=None)
                hint = "For the environment alone, try: " + alone
                granter.arrange(member.link, changing.needs_root(planned), hint)
        idle = [each for each in members if each not in busy]
        fleet.each(idle, lambda each: changing.remember(plans[each.report.name], each.link), emit)
        rollout.Rollout([each for each in busy if each.is_ok], plans, emit).run()
    return report


def _connect(
    members: list[Member[HostT]], granter: Granter, emit: Emit, takes_lock: bool = False
) -> None:
    def connect(member: Member[HostT]) -> None:
        member.link.open()
        if takes_lock:
            member.link.call("session.take_lock")
        emit(Event("finished", "connect", host=member.link.name))

    emit(Event("listed", report=Report([Host(name=each.link.name) for each in members])))
    fleet.each(members, connect, emit)
    # Not in parallel: it may ask for a password.
    for member in members:
        with member.guarded():
            if member.is_ok and pipeline.is_for_another_user(member.request, member.link):
                granter.arrange(member.link, needs_root=True)
                member.link.elevate()


def _observed(member: Member[HostT]) -> Machine:
    host, machine = member.report, pipeline.observe(member.request, member.link)
    host.system, host.driver, host.gpus = str(machine.system), machine.driver, machine.gpus
    host.reboot_due = driver_state.is_reboot_due(machine.evidence)
    return machine


def _planned(
    members: list[Member[HostReport]], emit: Emit
) -> tuple[Report[HostReport], dict[str, Plan]]:
    plans: dict[str, Plan] = {}
    indexes = SharedIndexes()

    def make(member: Member[HostReport]) -> None:
        host = member.report
        made = pipeline.plan(member.request, _observed(member), member.link, emit, indexes)
        host.stack, host.steps, host.warnings = made.solution.stack, made.steps, made.warnings
        host.gpus, plans[host.name] = made.machine.gpus, made
        emit(Event("finished", "plan", host=host.name))

    fleet.each(members, make, emit)
    report = Report([member.report for member in members])
    emit(Event("planned", report=report))
    return report, plans


def _named(kind: type[HostT]) -> Callable[[str], HostT]:
    return lambda name: kind(name=name)


def _only(members: list[Member[Host]]) -> Member[Host]:
    if len(members) > 1:
        raise UsageError(f"this takes one host, not {len(members)}", "Narrow it with -l.")
    return members[0]


def _granter(password: Password) -> Granter:
    if not isinstance(password, str):
        return Granter(password)
    once = iter([password])
    return Granter(lambda: next(once, None))


def _one_at_a_time(on_event: Emit | None) -> Emit:
    lock = threading.Lock()

    def emit(event: Event) -> None:
        # A closed pipe or terminal must not end the run in the middle of a task.
        with lock, contextlib.suppress(OSError):
            (on_event or _ignore)(event)

    return emit


def _ignore(_: Event) -> None:
    pass
