"""Plan for every host, get consent and root, and apply."""

from collections.abc import Callable
from dataclasses import dataclass

from wslcuda import fleet, recording
from wslcuda.fleet import Member
from wslcuda.hosts.sudo import Granter
from wslcuda.pipeline import Plan, Repair, Work
from wslcuda.results import Emit, Event, HostReport, Report
from wslcuda.target import Problem

Members = list[Member[HostReport]]
Planner = Callable[[Member[HostReport]], Work | None]


@dataclass(frozen=True)
class Consent:
    yes: bool
    confirm: Callable[[Report[HostReport]], bool] | None
    granter: Granter


def planned(
    members: Members, make: Planner, emit: Emit
) -> tuple[Report[HostReport], dict[str, Work]]:
    works: dict[str, Work] = {}

    def plan_one(member: Member[HostReport]) -> None:
        host = member.report
        if work := make(member):
            host.stack, host.steps = work.stack, work.steps
            host.warnings = [*member.link.warn_of_ignored(), *work.warnings]
            host.gpus, works[host.name] = work.machine.gpus, work
            host.pyproject = work.pyproject if isinstance(work, Plan) else None
        emit(Event("finished", "plan", host=host.name))

    fleet.each(members, plan_one, emit)
    report = Report([member.report for member in members])
    emit(Event("planned", report=report))
    return report, works


def carried_out(
    members: Members, make: Planner, consent: Consent, emit: Emit
) -> Report[HostReport]:
    """A host whose dpkg has to be repaired first is then planned for, and asked about, again."""
    report, works = planned(members, make, emit)
    _apply(members, report, works, consent, emit)
    repaired = [it for it in members if it.is_ok and isinstance(works.get(it.link.name), Repair)]
    if repaired:
        first_steps = [member.report.steps for member in repaired]
        for member in repaired:
            member.report.steps = []
        _apply(repaired, *planned(repaired, _not_again(make), emit), consent, emit)
        for member, steps in zip(repaired, first_steps, strict=True):
            member.report.steps = steps + member.report.steps
    return report


def _not_again(make: Planner) -> Planner:
    def make_once(member: Member[HostReport]) -> Work | None:
        work = make(member)
        if isinstance(work, Repair):
            hint = "Let it end, then run this again."
            raise Problem("dpkg-interrupted", "another program is using dpkg", hint=hint)
        return work

    return make_once


def _apply(
    members: Members,
    report: Report[HostReport],
    works: dict[str, Work],
    consent: Consent,
    emit: Emit,
) -> None:
    def remember(member: Member[HostReport]) -> None:
        if isinstance(work := works.get(member.link.name), Plan):
            recording.remember(work, member.link)

    busy = [each for each in members if each.is_ok and each.report.steps]
    is_confirmed = not busy or consent.yes or bool(consent.confirm and consent.confirm(report))
    for member in busy:
        work = works[member.report.name]
        with member.guarded():
            if not is_confirmed:
                hint = "To go ahead without being asked, pass --yes."
                raise Problem("not-confirmed", "the plan was not confirmed", hint=hint)
            alone = _without_root(work) if isinstance(work, Plan) else None
            consent.granter.arrange(member.link, work.needs_root, alone)
    fleet.each([each for each in members if each not in busy], remember, emit)
    if ready := [each for each in busy if each.is_ok]:
        from wslcuda.rollout import Rollout  # With no step, that is never imported.

        Rollout(ready, works, emit).run()


def _without_root(plan: Plan) -> str:
    for_apt = dict.fromkeys(
        ("install_driver", "cudnn", "local_installer", "local_installer_sha256")
    )
    alone = plan.request.command(no_system=True, extra_toolkits=(), **for_apt)
    return "For the environment alone, try: " + alone
