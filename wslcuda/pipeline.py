"""One host's way through: observe, solve, rehearse, plan, apply, verify."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec

from wslcuda.hosts import local, sudo
from wslcuda.index import LiveIndex
from wslcuda.machine import model
from wslcuda.machine.model import Machine, Record
from wslcuda.planner import environment, proof, space, system, variables
from wslcuda.planner.system import SystemWork
from wslcuda.results import Event, HostReport, Step
from wslcuda.settings.request import Request
from wslcuda.solve import advice
from wslcuda.solve.solver import Solution
from wslcuda.target import Json, Problem, numbers

Emit = Callable[[Event], None]
# Unpacked, a torch wheel takes more than twice its size.
_UNPACKED = 2


@dataclass(frozen=True)
class Plan:
    solution: Solution
    roles: dict[str, Json]
    steps: list[Step]
    warnings: list[str]


def observe(request: Request) -> Machine:
    python = request.python if request.python and "/" in request.python else None
    evidence = local.call("probe.observe", user=request.user, venv=request.venv, python=python)
    machine = model.as_described(model.from_evidence(evidence), request)
    if not (machine.owner.is_caller or machine.owner.caller_is_root):
        message = f"only root can work on the environments of {machine.owner.name}"
        raise Problem("no-sudo", message, hint="Run it again under sudo.")
    return machine


def plan(request: Request, machine: Machine, emit: Emit) -> Plan:
    index = LiveIndex.serving(request, machine)
    solution = advice.solve(request, machine, index)
    roles = variables.by_role(solution, machine)
    steps: list[Step] = []
    warnings = list(solution.warnings)
    needs: list[tuple[str, int]] = []
    installed = machine.evidence["dpkg"]["installed"]
    if not request.no_system:
        work = _rehearsed(system.survey(roles, machine.evidence), request, machine, emit)
        steps += system.steps(work)
        warnings += system.left_out_warnings(work)
        needs += work.disk_needs
        installed = work.installed_afterwards
        roles["purge"]["approved"] = work.removals
        roles["cuda_toolkit"]["selection"] = work.selection
    if "torch" in roles:
        has_nvcc = not request.no_system or machine.has_nvcc(solution.series)
        drift = environment.drift(roles["torch"], machine, has_nvcc, installed)
        steps += environment.steps(roles["torch"], machine, drift)
        if drift.create or drift.packages or drift.extras:
            needs += _prepare_downloads(roles["torch"], machine, index, "torch" in drift.packages)
    space.require_room(machine.evidence["disks"], needs)
    if "verify" in roles:
        steps += proof.steps(solution, machine, roles["verify"], has_changes=bool(steps))
    if machine.record.damaged:
        warnings.append(
            "The record of earlier runs cannot be read; up keeps it as record.json.damaged "
            "and starts anew."
        )
    return Plan(solution, roles, steps, warnings)


def apply(
    planned: Plan, machine: Machine, ask: sudo.AskPassword | None, emit: Emit, report: HostReport
) -> None:
    """Fills in `report`. A Problem that escapes was raised before any change."""
    solution = planned.solution
    record = proof.remembering(solution, machine, is_proven=not planned.steps)
    if not planned.steps:
        if record != machine.record:
            _store(record, machine)
        return
    from wslcuda.apply import runner

    active = {step.role for step in planned.steps}
    roles = {role: each for role, each in planned.roles.items() if role in active}
    needs_root = any(role in variables.ROOT_ROLES for role in roles)
    without_root = "For the environment alone, try: " + solution.request.command(no_system=True)
    become = sudo.arrange(needs_root, ask, without_root)
    log = runner.new_log()
    # Stored first: after a failure or a kill, a bare `up` carries on, and verifies.
    _store(record, machine)
    outcome = runner.run(variables.for_playbook(roles), _module_python(machine), become, log, emit)
    report.log, report.changed, report.checks = str(log), outcome.changed, outcome.checks
    if outcome.error:
        report.result, report.error = "failed", outcome.error
    elif outcome.checks:
        try:
            _store(proof.with_proof(record, solution, machine, roles["verify"]), machine)
        except Problem as problem:
            report.warnings.append(f"The passed checks could not be recorded: {problem.message}")


def _rehearsed(work: SystemWork, request: Request, machine: Machine, emit: Emit) -> SystemWork:
    if not (work.conflicts["packages"] or work.needs_rehearsal):
        return work
    if machine.evidence["dpkg"]["interrupted"]:
        hint = "Try: sudo dpkg --configure -a"
        raise Problem(
            "dpkg-interrupted", "dpkg is busy, or an earlier install was cut short", hint=hint
        )
    emit(Event("started", "rehearse"))
    try:
        if work.conflicts["packages"]:
            removals = local.call(
                "purge.removals", packages=work.conflicts["packages"], wsl=bool(machine.system.wsl)
            )
            work = replace(work, removals=removals)
        if work.needs_rehearsal:
            rehearsal = local.call(
                "rehearsal.rehearse",
                series=work.series,
                wanted_repository=work.repository,
                stale_sources=work.conflicts["sources"],
                removals=work.removals,
                build_deps=work.missing_build_deps,
            )
            work = replace(work, rehearsal=rehearsal)
    except Problem as problem:
        emit(Event("failed", "rehearse"))
        problem.hint = problem.hint or advice.after_apt_refused(
            problem.code, work.series, request, machine
        )
        raise
    emit(Event("finished", "rehearse"))
    return work


def _prepare_downloads(
    torch: Json, machine: Machine, index: LiveIndex | None, replaces_torch: bool
) -> list[tuple[str, int]]:
    """Refuse now if the environment cannot be filled. Returns the room that it needs."""
    from uv import find_uv_bin

    environment.require_owned(torch, machine)
    with contextlib.suppress(FileNotFoundError):
        torch["uv"] = find_uv_bin()
    if index is None:
        return []
    local.call(
        "downloads.require_reachable",
        wanted={"uv": None, **torch, "path": torch["venv"]},
        user=machine.owner.name,
        python_to_download=environment.python_to_download(torch, machine),
    )
    if not (replaces_torch and torch["index_url"]):
        return []
    wheels = [
        each
        for each in index.wheels(torch["index_url"], "torch")
        if each.version == torch["packages"]["torch"]
    ]
    place = torch["venv"] if torch["venv"] in machine.evidence["disks"] else machine.owner.home
    return [(place, _UNPACKED * index.size(wheel)) for wheel in wheels[:1]]


def _module_python(machine: Machine) -> str:
    """The system's, unless ansible-core has dropped it and ours is newer."""
    is_dropped = numbers(machine.default_python or "3.9") < (3, 9) and sys.version_info >= (3, 12)
    return sys.executable if is_dropped else local.python()


def _store(record: Record, machine: Machine) -> None:
    local.call("record.write", user=machine.owner.name, content=msgspec.to_builtins(record))
