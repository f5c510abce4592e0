"""Take one host from its facts to a plan. The CLI and site.yml share every step up to the goal."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from wslcuda import lockfile
from wslcuda.components import cuda, driver, registry, steps, venv
from wslcuda.components.base import (
    Change,
    ChosenDriver,
    DesiredState,
    DpkgInterrupted,
    Expected,
    RoleVariables,
)
from wslcuda.engine import disk_space
from wslcuda.engine.work import InstallPlan, Plan, Repair, choose_module_python
from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex, open_index
from wslcuda.machine import cluster
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Stack, Step
from wslcuda.settings.request import Request
from wslcuda.solve import entry, remembered
from wslcuda.target import Problem
from wslcuda.target.base import shell

if TYPE_CHECKING:
    from wslcuda.target.nvidia.driver import DriverPlan, Wanted

Indexes = Callable[[Request, Machine], LazyIndex | None]
_DAMAGED_RECORD = (
    "The record of earlier runs cannot be read; up keeps it as record.json.damaged and starts anew."
)


def solve_goal(
    request: Request,
    machine: Machine,
    simulate_driver: "Callable[[Wanted], DriverPlan]",
    link: Link,
    indexes: Indexes = open_index,
    emit: Emit = lambda _: None,
) -> DesiredState:
    """Solve for the stack. A driver that is asked for limits that, so it is chosen first."""
    request, machine = (
        remembered.add_project_settings(request, machine),
        cluster.assume_gpus(machine),
    )
    constraints, chosen = entry.read_constraints(request, machine, link), None
    if request.install_driver:
        machine = driver.add_pci_gpus(machine)
        wanted = driver.build_options(request, constraints, machine)
        chosen = ChosenDriver(wanted, simulate_driver(wanted))
        machine = driver.assume_driver(machine, chosen.simulation)
    index = indexes(request, machine)
    solution = entry.solve(request, constraints, machine, index, link, emit)
    return DesiredState(solution, machine, index, chosen)


def build_variables(goal: DesiredState) -> RoleVariables:
    """Return the variables of every role, for a playbook that runs them without a plan."""
    roles = {
        role: variables
        for component in registry.select_components(goal)
        for role, variables in component.build_variables(goal).items()
    }
    is_interrupted = cuda.is_requested(goal) and goal.machine.facts["dpkg"]["interrupted"]
    if is_interrupted and (goal.driver or cuda.find_apt_work(goal).needs_apt):
        roles["dpkg_repair"] = {}
    return roles


def plan(
    request: Request, machine: Machine, link: Link, emit: Emit, indexes: Indexes = open_index
) -> Plan:
    """Return what `up` would do: a Plan, or a Repair that has to come first."""
    request = remembered.add_mirrors(request, machine)
    solve = partial(
        solve_goal,
        request,
        simulate_driver=lambda wanted: driver.simulate(wanted, machine, link, emit),
        indexes=indexes,
        link=link,
        emit=emit,
    )
    try:
        goal = solve(machine)
        # Only now is the environment known. A repair needs more than an idle solve has found out.
        if damaged := venv.add_damage(goal, machine, link):
            goal = solve(damaged)
        return _plan_goal(goal, link, emit)
    except DpkgInterrupted:
        return plan_repair(request, machine, link, None)
    except Problem as problem:
        if problem.code in ("lock-differs", "lock-expired"):
            problem.hint = problem.hint or lockfile.RELOCK
        raise


def plan_repair(request: Request, machine: Machine, link: Link, stack: Stack | None) -> Repair:
    dpkg = machine.facts["dpkg"]
    removals = [name for name, aim in dpkg["unfinished"].items() if aim == "remove"]
    installs = [name for name, aim in dpkg["unfinished"].items() if aim == "install"]
    note = "the rest of the plan follows once dpkg is in order"
    planned = steps.drop_empty(
        Step("dpkg_repair", "remove", removals, "dpkg had begun to"),
        Step("dpkg_repair", "finish", installs or ["dpkg's last run"], note),
    )
    warnings, python = steps.warn_of_apt_lock(dpkg), choose_module_python(machine, link)
    return Repair(request, machine, stack, {"dpkg_repair": {}}, planned, warnings, python)


def _plan_goal(goal: DesiredState, link: Link, emit: Emit) -> InstallPlan:
    machine = goal.machine
    expected = Expected(machine.facts["dpkg"]["installed"])
    changes: list[Change] = []
    for component in registry.select_components(goal):
        change = component.plan(goal, expected, link, emit)
        changes.append(change)
        expected = change.after or expected
        if change.steps:
            expected = replace(expected, has_changes=True)

    needs = [need for change in changes for need in change.disk_needs]
    disk_space.require_room(machine.facts["disks"], needs)
    wheel_bytes = sum(change.wheel_bytes for change in changes)
    disk_space.require_quota_for_cache(machine, wheel_bytes, needs, goal.request)
    warnings = [
        *goal.solution.warnings,
        *(warning for change in changes for warning in change.warnings),
        *disk_space.check_windows_drive(machine, needs, link),
    ]
    if machine.record.damaged:
        warnings.append(_DAMAGED_RECORD)
    planned = [step for change in changes for step in change.steps]
    planned = [
        msgspec.structs.replace(step, items=list(map(shell.redact, step.items))) for step in planned
    ]
    planned.sort(key=lambda step: list(registry.BY_NAME).index(step.role))
    return InstallPlan(
        request=goal.request,
        machine=machine,
        stack=goal.stack,
        roles={role: values for change in changes for role, values in change.variables.items()},
        steps=planned,
        warnings=list(map(shell.redact, warnings)),
        module_python=choose_module_python(machine, link)
        if planned and not link.is_replay
        else None,
        goal=goal,
        changes=changes,
        after=expected,
    )
