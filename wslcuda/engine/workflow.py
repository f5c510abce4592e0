"""Plan for every host, get consent and root, and apply."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from wslcuda.components import verify
from wslcuda.engine import fleet, host_record
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import IndexQuestion, InstallPlan, Plan, Repair
from wslcuda.hosts.sudo import SudoPrompt
from wslcuda.results import Emit, Event, HostReport, Report
from wslcuda.settings.request import SETTINGS
from wslcuda.solve import advice, needs, reasons
from wslcuda.target import Problem

FleetHosts = list[FleetHost[HostReport]]
Planner = Callable[[FleetHost[HostReport]], Plan | None]


@dataclass(frozen=True)
class Consent:
    yes: bool
    confirm: Callable[[Report[HostReport]], bool] | None
    sudo: SudoPrompt


def plan_hosts(
    hosts: FleetHosts, planner: Planner, emit: Emit
) -> tuple[Report[HostReport], dict[str, Plan]]:
    works: dict[str, Plan] = {}

    def plan_one(host: FleetHost[HostReport]) -> None:
        report = host.report
        if work := planner(host):
            report.stack, report.steps = work.stack, work.steps
            report.warnings = [*host.link.list_ignored_variables(), *work.warnings]
            report.gpus, works[report.name] = work.machine.gpus, work
            if isinstance(work, InstallPlan):
                report.why = reasons.summarize(work.solution)
                report.download_bytes, report.disk_bytes = work.measure()
                report.pyproject = work.pyproject
                report.sync_command = work.goal.constraints.sync_command
        emit(Event("finished", "plan", host=report.name))

    fleet.run_on_all(hosts, plan_one, emit)
    report = Report([host.report for host in hosts])
    emit(Event("planned", report=report))
    return report, works


def plan_and_apply(
    hosts: FleetHosts, planner: Planner, consent: Consent, emit: Emit
) -> Report[HostReport]:
    """Plan for the hosts, and change those that have steps.

    A host whose dpkg has to be repaired first is then planned for, and asked about, again. So is
    one whose project names an index.
    """
    for host in hosts:
        host.request = replace(host.request, index_consent="given" if consent.yes else "ask")
    report, works = plan_hosts(hosts, planner, emit)
    if asking := [host for host in hosts if isinstance(works.get(host.link.name), IndexQuestion)]:
        if consent.confirm and consent.confirm(report):
            for host in asking:
                host.request, host.report.steps = replace(host.request, index_consent="given"), []
            report, works = plan_hosts(hosts, planner, emit)
        else:
            consent = replace(consent, confirm=None)
    _apply(hosts, report, works, consent, emit)
    repaired = [
        host for host in hosts if host.is_ok and isinstance(works.get(host.link.name), Repair)
    ]
    if repaired:
        first_steps = [host.report.steps for host in repaired]
        for host in repaired:
            host.report.steps = []
        again, more = plan_hosts(repaired, _forbid_second_repair(planner), emit)
        _apply(repaired, again, more, consent, emit)
        works |= more
        for host, steps in zip(repaired, first_steps, strict=True):
            host.report.steps = steps + host.report.steps
    for host in hosts:
        if host.report.result == "failed" and isinstance(
            work := works.get(host.link.name), InstallPlan
        ):
            _mend(host, work, planner, replace(consent, yes=True), emit)
    return report


def _mend(
    host: FleetHost[HostReport], plan: InstallPlan, planner: Planner, consent: Consent, emit: Emit
) -> None:
    """Add a toolkit for a build that lacks one, and other versions while imports fail."""
    from wslcuda.engine import mending

    report = host.report
    for _ in range(verify.MENDING_ROUNDS):
        found = None
        with contextlib.suppress(Problem):  # The first failure is what to report.
            if mending.lacks_toolkit(report, plan) and not host.link.is_stopped:
                found = mending.plan_with_toolkit(host, planner)
            elif mending.has_failed_imports(report, plan) and not host.link.is_stopped:
                found = mending.plan_again(host, plan, planner, emit)
        if found is None:
            break
        plan, earlier = found, report.steps
        report.result, report.error, report.findings = "ok", None, []
        _apply([host], *plan_hosts([host], _keep(plan), emit), consent, emit)
        report.steps = earlier + report.steps
    mending.add_next_step(report, plan)


def _keep(plan: Plan) -> Planner:
    return lambda _: plan


def _forbid_second_repair(planner: Planner) -> Planner:
    def plan_once(host: FleetHost[HostReport]) -> Plan | None:
        work = planner(host)
        if isinstance(work, Repair):
            hint = "Let it end, then run this again."
            raise Problem("dpkg-interrupted", "another program is using dpkg", hint=hint)
        return work

    return plan_once


def _apply(
    hosts: FleetHosts,
    report: Report[HostReport],
    works: dict[str, Plan],
    consent: Consent,
    emit: Emit,
) -> None:
    def remember(host: FleetHost[HostReport]) -> None:
        if isinstance(work := works.get(host.link.name), InstallPlan):
            host_record.remember(work, host.link)

    busy = [host for host in hosts if host.is_ok and host.report.steps]
    is_confirmed = not busy or consent.yes or bool(consent.confirm and consent.confirm(report))
    for host in busy:
        work = works[host.report.name]
        with host.catch_problems():
            if not is_confirmed:
                hint = "To go ahead without being asked, pass --yes."
                raise Problem("not-confirmed", "the plan was not confirmed", hint=hint)
            hint_without_root = (
                _suggest_without_root(work) if isinstance(work, InstallPlan) else None
            )
            consent.sudo.set_up_become(host.link, work.needs_root, hint_without_root)
    fleet.run_on_all([host for host in hosts if host not in busy], remember, emit)
    if ready := [host for host in busy if host.is_ok]:
        from wslcuda.engine.rollout import Rollout  # With no step, that is never imported.

        Rollout(ready, works, emit).run()


def _suggest_without_root(plan: InstallPlan) -> str | None:
    if plan.solution.constraints.on_demand:
        return _suggest_for_project(plan)
    dropped = {name: None for name, setting in SETTINGS.items() if setting.needs_apt}
    command = plan.solution.format_command(no_system=True, extra_toolkits=(), **dropped)
    lines = ["For the environment alone, try: " + command] if plan.solution.stack.packages else []
    if rootless := advice.format_rootless_command(plan.solution):
        lines.insert(0, "With the toolkit in your home, try: " + rootless)
    return "\n".join(lines) or None


def _suggest_for_project(plan: InstallPlan) -> str:
    libraries = needs.list_missing_libraries(plan.solution, plan.machine)
    command = plan.solution.format_command(no_build_deps=bool(libraries), purge="none")
    if not libraries:
        return "To leave what conflicts as it is, try: " + command
    line = "sudo apt-get install " + " ".join(libraries)
    why = "; ".join(libraries.values())
    return f"{why}. Send your admin this line: {line}\nTo go on without, try: {command}"
