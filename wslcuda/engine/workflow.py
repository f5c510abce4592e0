"""Plan for every host, get consent and root, and apply."""

from collections.abc import Callable
from dataclasses import dataclass

from wslcuda.engine import fleet, host_record
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.planning import Plan, Repair, Work
from wslcuda.hosts.sudo import SudoPrompt
from wslcuda.results import Emit, Event, HostReport, Report
from wslcuda.target import Problem

FleetHosts = list[FleetHost[HostReport]]
Planner = Callable[[FleetHost[HostReport]], Work | None]


@dataclass(frozen=True)
class Consent:
    yes: bool
    confirm: Callable[[Report[HostReport]], bool] | None
    granter: SudoPrompt


def plan_hosts(
    members: FleetHosts, make: Planner, emit: Emit
) -> tuple[Report[HostReport], dict[str, Work]]:
    works: dict[str, Work] = {}

    def plan_one(member: FleetHost[HostReport]) -> None:
        host = member.report
        if work := make(member):
            host.stack, host.steps = work.stack, work.steps
            host.warnings = [*member.link.list_ignored_variables(), *work.warnings]
            host.gpus, works[host.name] = work.machine.gpus, work
            host.pyproject = work.pyproject if isinstance(work, Plan) else None
        emit(Event("finished", "plan", host=host.name))

    fleet.run_on_all(members, plan_one, emit)
    report = Report([member.report for member in members])
    emit(Event("planned", report=report))
    return report, works


def plan_and_apply(
    members: FleetHosts, make: Planner, consent: Consent, emit: Emit
) -> Report[HostReport]:
    """A host whose dpkg has to be repaired first is then planned for, and asked about, again."""
    report, works = plan_hosts(members, make, emit)
    _apply(members, report, works, consent, emit)
    repaired = [it for it in members if it.is_ok and isinstance(works.get(it.link.name), Repair)]
    if repaired:
        first_steps = [member.report.steps for member in repaired]
        for member in repaired:
            member.report.steps = []
        _apply(repaired, *plan_hosts(repaired, _forbid_second_repair(make), emit), consent, emit)
        for member, steps in zip(repaired, first_steps, strict=True):
            member.report.steps = steps + member.report.steps
    return report


def _forbid_second_repair(make: Planner) -> Planner:
    def make_once(member: FleetHost[HostReport]) -> Work | None:
        work = make(member)
        if isinstance(work, Repair):
            hint = "Let it end, then run this again."
            raise Problem("dpkg-interrupted", "another program is using dpkg", hint=hint)
        return work

    return make_once


def _apply(
    members: FleetHosts,
    report: Report[HostReport],
    works: dict[str, Work],
    consent: Consent,
    emit: Emit,
) -> None:
    def remember(member: FleetHost[HostReport]) -> None:
        if isinstance(work := works.get(member.link.name), Plan):
            host_record.remember(work, member.link)

    busy = [each for each in members if each.is_ok and each.report.steps]
    is_confirmed = not busy or consent.yes or bool(consent.confirm and consent.confirm(report))
    for member in busy:
        work = works[member.report.name]
        with member.catch_problems():
            if not is_confirmed:
                hint = "To go ahead without being asked, pass --yes."
                raise Problem("not-confirmed", "the plan was not confirmed", hint=hint)
            alone = _suggest_without_root(work) if isinstance(work, Plan) else None
            consent.granter.set_up_become(member.link, work.needs_root, alone)
    fleet.run_on_all([each for each in members if each not in busy], remember, emit)
    if ready := [each for each in busy if each.is_ok]:
        from wslcuda.engine.rollout import Rollout  # With no step, that is never imported.

        Rollout(ready, works, emit).run()


def _suggest_without_root(plan: Plan) -> str:
    for_apt = dict.fromkeys(
        ("install_driver", "cudnn", "local_installer", "local_installer_sha256")
    )
    alone = plan.solution.format_command(no_system=True, extra_toolkits=(), **for_apt)
    return "For the environment alone, try: " + alone
