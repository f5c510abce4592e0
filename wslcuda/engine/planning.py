"""One host's way to a plan: observe, solve, rehearse, plan."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from msgspec import structs

from wslcuda import lockfile
from wslcuda.components import proof, system, variables
from wslcuda.components.drafting import DpkgUnfinished as DpkgUnfinished
from wslcuda.components.drafting import Draft
from wslcuda.components.drafting import rehearsing as rehearsing
from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex, open_index
from wslcuda.inputs.gather import gather_constraints
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Stack, Step
from wslcuda.runner import launch
from wslcuda.runner import module_python as interpreter
from wslcuda.settings.request import Request
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.solve.stack import solve_stack
from wslcuda.target import Json, Problem
from wslcuda.target.envs import conda as target_conda
from wslcuda.target.facts import destinations
from wslcuda.target.nvidia import driver as target_driver

Indexes = Callable[[Request, Machine], LazyIndex | None]


@dataclass(frozen=True)
class Work:
    """What one run of the playbook would do on a host."""

    request: Request
    machine: Machine
    stack: Stack | None
    roles: dict[str, Json]
    steps: list[Step]
    warnings: list[str]
    module_python: str | None
    """Where there are steps."""

    @property
    def needs_root(self) -> bool:
        return any(step.role in variables.ROOT_ROLES for step in self.steps)


@dataclass(frozen=True)
class Plan(Work):
    solution: Solution
    installed: dict[str, str]
    """The host's packages, as they will be."""

    @property
    def pyproject(self) -> str | None:
        """The lines that make a uv project keep this stack."""
        if not self.solution.constraints.uv_project:
            return None
        from wslcuda import formats

        return formats.render_project_lines(self.solution)


class Repair(Work):
    """apt can foresee nothing while dpkg is half way, so the real plan is made after this."""


def plan(
    request: Request, machine: Machine, link: Link, emit: Emit, indexes: Indexes = open_index
) -> Work:
    try:
        return _plan(request, *_gather(request, machine, link), link, emit, indexes)
    except DpkgUnfinished:
        return repair(request, machine, link, None)
    except Problem as problem:
        if problem.code.startswith("lock-"):
            problem.hint = problem.hint or lockfile.RELOCK
        raise


def _gather(request: Request, machine: Machine, link: Link) -> tuple[Constraints, Machine]:
    files = [each for each in request.wheel if not each.startswith("http")]
    if request.conda or request.libtorch or files:
        named: Json = {
            "conda_name": request.conda,
            "libtorch_path": request.libtorch,
            "wheels": files,
        }
        seen = link.call(destinations.observe, user=request.user, **named)
        machine = structs.replace(machine, evidence=machine.evidence | seen)
    return gather_constraints(request, machine, reads_uv_project=link.is_local), machine


def _solved(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    link: Link,
    emit: Emit,
    index: LazyIndex | None,
) -> Solution:
    def ask(specs: list[str], series: str) -> Json:
        state = machine.evidence["conda"]
        wanted = {
            "program": state["program"],
            "prefix": state["path"],
            "specs": specs,
            "cuda": series,
        }
        emit(Event("started", "resolve", host=link.name))
        try:
            outcome: Json = link.call(target_conda.simulate, wanted=wanted, user=request.user)
        finally:
            emit(Event("finished", "resolve", host=link.name))
        return outcome

    return solve_stack(request, constraints, machine, index, ask)


def repair(request: Request, machine: Machine, link: Link, stack: Stack | None) -> Repair:
    dpkg, python = machine.evidence["dpkg"], module_python(machine, link)
    steps, warnings = system.repair_steps(dpkg), system.lock_warnings(dpkg)
    return Repair(request, machine, stack, {"dpkg_repair": {}}, steps, warnings, python)


def _plan(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    link: Link,
    emit: Emit,
    indexes: Indexes,
) -> Plan:
    rehearsed_driver = None
    if request.install_driver:
        from wslcuda.components import driver

        machine = driver.with_cards(machine)
        wanted = driver.wanted(request, constraints, machine)
        with rehearsing(machine, link, emit):
            rehearsed_driver = link.call(target_driver.simulate, wanted=wanted)
        is_changing = bool(rehearsed_driver["choice"])
        machine = driver.with_driver(machine, rehearsed_driver["version"], is_changing)
    index = indexes(request, machine)
    solution = _solved(request, constraints, machine, link, emit, index)
    draft = Draft(machine, link, solution)
    if not constraints.no_system:
        draft.add_system(request, emit)
    if rehearsed_driver:
        draft.add_driver(request, wanted, rehearsed_driver)
    if "cudnn" in draft.roles:
        draft.add_cudnn(emit)
    draft.add_places(index)
    draft.require_room()
    if "verify" in draft.roles:
        draft.steps += proof.steps(solution, machine, draft.roles["verify"], bool(draft.steps))
    if machine.record.damaged:
        draft.warnings.append(
            "The record of earlier runs cannot be read; up keeps it as record.json.damaged "
            "and starts anew."
        )
    steps = sorted(draft.steps, key=lambda step: variables.ROLES.index(step.role))
    python = module_python(machine, link) if steps and not link.is_replay else None
    shown = (solution.stack, draft.roles, steps, draft.warnings)
    return Plan(solution.request, machine, *shown, python, solution, draft.installed)


def module_python(machine: Machine, link: Link) -> str | None:
    if link.is_direct:
        return None
    own = (link.greeting["python"], link.greeting["version"])
    return interpreter.choose(
        own, machine, launch.read_core_version(), sys.executable if link.is_local else None
    )
