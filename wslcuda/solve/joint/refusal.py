"""Refuse a set that cannot be solved, with its clashing lines and a command that has been."""

from dataclasses import replace

import msgspec

from wslcuda.catalog import torch
from wslcuda.inputs.declared import EARLIER
from wslcuda.machine.model import Record
from wslcuda.results import Stack
from wslcuda.solve.joint import moves
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.moves import Solved
from wslcuda.solve.joint.uv import Clash
from wslcuda.target import Problem


def solve_in_other_series(query: JointQuery) -> Solved | None:
    """Solve for the same environment, with the series that a new one would get."""
    stack = _solve_afresh(query, keeps_cuda=False)
    if stack is None:
        return None
    return _try(replace(query, request=replace(query.request, cuda=stack.cuda)))


def build_problem(query: JointQuery, found: Clash) -> Problem | None:
    """Return the refusal, or None if the machine or a flag is at fault, and no line."""
    request = query.request
    hints = [f"Try: {command}"] if (command := _suggest_flags(query)) else []
    evidence = found.list_evidence()
    if found.problem:
        evidence = [
            *found.problem.evidence,
            *(str(line) for line in found.lines if line.text != line.name),
        ]
    try:
        relaxed = (
            []
            if request.relax
            else moves.list_relaxed(query, *moves.relax(query, moves.list_first(query)))
        )
    except Clash:
        relaxed = []
    if relaxed:
        listed = ", ".join(f"{pin.name}{pin.wanted} -> {pin.got}" for pin in relaxed)
        evidence.append(f"The fewest pins to move: {listed}.")
        hints.append(
            f"To move {'them' if relaxed[1:] else 'it'}, try: {request.format_command(relax=True)}"
        )
    if found.problem:
        problem = found.problem
        return Problem(problem.code, problem.message, evidence, "\n".join(hints)) if hints else None
    if any(line.source == EARLIER for line in found.lines):
        hints.append("To drop each earlier --with, add: --with none")
    hint = "\n".join(hints) or _suggest_without(query, found)
    return Problem("no-solution", "the other packages cannot be installed", evidence, hint)


def _suggest_flags(query: JointQuery) -> str | None:
    """Return a command that keeps every pin, where a flag or an earlier run is in their way."""
    request, machine = query.request, query.machine
    if not (
        request.python
        or request.cuda
        or request.torch
        or machine.environments
        or machine.record.cuda
    ):
        return None
    stack = _solve_afresh(query, keeps_cuda=True) or _solve_afresh(query, keeps_cuda=False)
    if stack is None:
        return None
    is_taken = machine.get_venv_state(stack.venv or "")["state"] != "absent"
    version = torch.strip_variant(stack.packages["torch"])
    # A flag overrides a settings file and the record too.
    changed = replace(request, cuda=stack.cuda)
    steps = [
        changed,
        changed := replace(changed, python=stack.python),
        changed := replace(changed, torch=version),
        replace(changed, venv=f"{stack.venv}-new") if is_taken else changed,
    ]
    for step in steps:
        if _try(replace(query, request=step)):
            names = ("cuda", "python", "torch", "venv")
            changes = {name: getattr(step, name) for name in names}
            return request.format_command(
                **{
                    name: value
                    for name, value in changes.items()
                    if value != getattr(request, name)
                }
            )
    return None


def _solve_afresh(query: JointQuery, keeps_cuda: bool) -> Stack | None:
    """Solve as on a machine with no environment, and without --python and --torch."""
    request, machine = query.request, query.machine
    bare = msgspec.structs.replace(
        machine, record=Record(), facts=machine.facts | {"environments": []}
    )
    free = replace(request, python=None, torch=None, cuda=request.cuda if keeps_cuda else None)
    solved = _try(replace(query, request=free, machine=bare))
    return solved[0].solution.stack if solved else None


def _suggest_without(query: JointQuery, found: Clash) -> str:
    request = query.request
    if found.lines and all(line.is_typed for line in found.lines):
        lines = [line for line in query.declared.lines if line not in found.lines]
        declared = msgspec.structs.replace(query.declared, lines=lines)
        if _try(replace(query, declared=declared)):
            dropped = {line.text for line in found.lines}
            rest = tuple(spec for spec in request.with_ if " ".join(spec.split()) not in dropped)
            return "Check the name and the version. Without it, try: " + request.format_command(
                with_=rest
            )
    return "Check the name and the version. If another index has it, name that in the file."


def _try(query: JointQuery) -> Solved | None:
    try:
        return moves.solve(query, moves.list_first(query))
    except Clash:
        return None
