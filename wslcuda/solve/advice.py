"""Find the smallest change to a refused request that does resolve."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import memory, solver
from wslcuda.solve.listing import Index
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem, compiler, numbers, repository

Changes = dict[str, Any]


def solve(request: Request, machine: Machine, index: Index | None) -> Solution:
    try:
        return solver.solve(request, machine, index)
    except Problem as problem:
        problem.hint = problem.hint or nearest_command(request, machine)
        raise


def after_apt_refused(code: str, series: str, request: Request, machine: Machine) -> str | None:
    if code == "gcc-too-new":
        newest = max(compiler.accepted(series))
        return nearest_command(
            request, machine, lambda other: max(compiler.accepted(other)) > newest
        )
    if code == "apt-rejects-key":
        system = machine.evidence["system"]
        return nearest_command(
            request, machine, lambda other: repository.has_modern_key(system, other)
        )
    return None


def nearest_command(
    request: Request, machine: Machine, accept: Callable[[str], bool] = lambda _: True
) -> str | None:
    """Judged by the catalog alone. `accept` rules out a series for reasons that it lacks."""
    if _attempt(request, machine, accept) and not request.nightly:
        return None  # The catalog sees nothing wrong: the fault lies with a mirror.
    for changes in _relaxations(request, machine):
        solution = _attempt(replace(request, **changes), machine, accept)
        if solution:
            # By name, so that they also override a settings file and the record.
            stack, named = solution.stack, dict(changes)
            if "torch" in changes:
                named |= {"torch": torch.public(stack.packages["torch"]), "nightly": None}
            if "python" in changes:
                named["python"] = stack.python
            return "Try: " + request.command(**named)
    return None


def _attempt(request: Request, machine: Machine, accept: Callable[[str], bool]) -> Solution | None:
    try:
        solution = solver.solve(request, machine, None)
        return solution if request.no_system or accept(solution.stack.cuda) else None
    except Problem:
        return None


def _relaxations(request: Request, machine: Machine) -> Iterator[Changes]:
    """Ever larger changes. A toolkit is given up last."""
    series = memory.series_in_mind(request, machine)
    others: list[Changes] = [{"cuda": each} for each in _nearest_series(series, machine)]
    if request.torch == "none":
        yield from others
        return
    any_torch: Changes = {"torch": "any", "nightly": False}
    any_python: Changes = {"python": None} if request.python else {}
    yield any_python
    if "torch_mirror" in request.typed and request.torch_mirror == "pypi":
        yield {"torch_mirror": None}
    if series:
        fresh = memory.default_venv(series, machine)
        is_taken = machine.venv_state(fresh)["state"] != "absent"
        yield {"venv": fresh + "-new" if is_taken else fresh}
    if request.nightly:
        yield any_torch
    yield from others
    yield any_torch
    loosest = [each | any_torch | any_python for each in ({}, *others)]
    yield from loosest
    yield from (each | {"no_system": True} for each in ({}, *loosest))


def _nearest_series(series: str | None, machine: Machine) -> list[str]:
    """Those with a torch of their own, by distance from `series`."""
    built_for = {build.cuda for build in torch.builds(machine.system.arch)}

    def position(each: str) -> int:
        major, minor = numbers(each)
        return 10 * major + minor

    here = position(series or list(cuda.releases())[-1])
    return sorted(
        built_for - {series}, key=lambda each: (abs(position(each) - here), -position(each))
    )
