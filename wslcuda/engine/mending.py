"""After a failure, plan again: with a toolkit for a build, or with bounds for the imports."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from wslcuda.components import project_steps, verify
from wslcuda.engine import ansible_events
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import InstallPlan, Plan
from wslcuda.results import Emit, Held, HostReport
from wslcuda.target import Problem
from wslcuda.target.checks import project_checks

_Planner = Callable[[FleetHost[HostReport]], Plan | None]
# What the first plan's consent covers.
_ROLES = {"torch", "verify", "build_deps", "jupyter_kernel", "python_headers", "conda_packages"}


def has_failed_imports(report: HostReport, plan: InstallPlan) -> bool:
    return verify.may_mend(plan.goal) and _is_about_imports(report)


def lacks_toolkit(report: HostReport, plan: InstallPlan) -> bool:
    is_about_nvcc = bool(report.error and report.error.code == "no-nvcc")
    return is_about_nvcc and project_steps.may_add_toolkit(plan.goal)


def plan_with_toolkit(host: FleetHost[HostReport], planner: _Planner) -> InstallPlan | None:
    host.request = replace(host.request, toolkit_need="a build has asked for nvcc")
    plan = planner(host)
    return plan if isinstance(plan, InstallPlan) and not plan.needs_root else None


def _is_about_imports(report: HostReport) -> bool:
    failed = (check.name for check in report.checks if check.result == "failed")
    return (
        bool(report.error and report.error.code == "verify-failed")
        and project_checks.IMPORTS in failed
    )


def add_next_step(report: HostReport, plan: InstallPlan) -> None:
    if (
        report.error
        and report.error.hint == ansible_events.CHECKS_RUN_AGAIN
        and _is_about_imports(report)
    ):
        hint = "If it lacks a package or a version that you know, add that with --with."
        if plan.goal.stack.entries[1:]:
            hint += " If you do not need that script, name yours with --entry."
        report.error = msgspec.structs.replace(report.error, hint=hint)


def plan_again(
    host: FleetHost[HostReport],
    failed: InstallPlan,
    planner: _Planner,
    emit: Emit,
) -> InstallPlan | None:
    """Return a plan with one more bound for each failure that has one that can be solved."""
    from wslcuda.solve.joint import mending, uv

    goal, stack, best = failed.goal, failed.goal.stack, None
    project = verify.build_project(goal)
    assert project is not None
    failures = host.link.call(
        project_checks.find_failures,
        project=project,
        venv=str(stack.venv),
        user=goal.machine.owner.name,
    )
    held, stuck = list(stack.held), []
    with uv.open_resolver(goal.request, goal.machine, host.link, emit) as resolver:
        for failure in {each["error"]: each for each in failures}.values():
            for bound in mending.list_bounds(
                failure, stack.resolved, str(stack.python), resolver.pypi
            ):
                if any(
                    (each.name, each.specifier) == (bound.name, bound.specifier) for each in held
                ):
                    continue
                if plan := _try(host, planner, _add(held, bound)):
                    best, held = plan, _add(held, bound)
                    break
                stuck.append(bound)
    if stuck and not best:
        assert host.report.error is not None
        hint = _explain_stuck(host, planner, held, stuck)
        host.report.error = msgspec.structs.replace(host.report.error, hint=hint)
    return best


def _add(held: list[Held], bound: Held) -> list[Held]:
    """A step forward takes the place of the one before it. A ceiling stays."""
    return [*(each for each in held if each.name != bound.name or each.specifier[:1] == "<"), bound]


def _try(
    host: FleetHost[HostReport],
    planner: _Planner,
    held: list[Held],
    relax: bool = False,
) -> InstallPlan | None:
    request = replace(host.request, held=tuple(held), relax=relax or host.request.relax)
    try:
        plan = planner(replace(host, request=request))
    except Problem:
        return None
    if not isinstance(plan, InstallPlan) or held[-1] not in plan.goal.stack.held:
        return None
    return plan if {step.role for step in plan.steps} <= _ROLES else None


def _explain_stuck(
    host: FleetHost[HostReport],
    planner: _Planner,
    held: list[Held],
    stuck: list[Held],
) -> str:
    for bound in [] if host.request.relax else stuck:
        if _try(host, planner, _add(held, bound), relax=True):
            command = host.request.format_command(relax=True)
            return (
                f"{bound.why}. A pin is in the way of {bound.name}{bound.specifier}. Try: {command}"
            )
    return f"{stuck[0].why}, but {stuck[0].name}{stuck[0].specifier} cannot be had here."
