"""The solver's entry point, which adds warnings to a solution and a suggestion to a refusal."""

from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from wslcuda import lockfile
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import advice, listing, notes, remembered, solver
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.listing import Index
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.solve.conda import Resolver

# The hints of these errors name no other version, so they hold under a lock too.
_NOT_ABOUT_VERSIONS = (*listing.NO_ANSWER, "bad-environment", "other-python")


def solve_stack(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    index: Index | None,
    resolve_conda: "Resolver | None" = None,
) -> Solution:
    """Return the stack that fits, or raise a Problem with the nearest command that would.

    Without an `index`, the catalog alone answers. `resolve_conda` is needed for --conda.
    """
    if request.conda:
        from wslcuda.solve import conda

        assert resolve_conda is not None
        solution = conda.solve(request, constraints, machine, resolve_conda)
    elif request.lock:
        solution = _solve_locked(request, constraints, machine, index, request.lock)
    else:
        solution = _solve_wheels(request, constraints, machine, index)
    return _add_common_warnings(solution, machine)


def add_warnings(solution: Solution, machine: Machine) -> Solution:
    """Add every warning to a solution that `solver` has returned."""
    warnings = remembered.check_named_venv(solution.request, solution.inputs, machine)
    warnings += notes.list_warnings(solution, machine)
    return _add_common_warnings(replace(solution, warnings=warnings), machine)


def _add_common_warnings(solution: Solution, machine: Machine) -> Solution:
    limits = advice.warn_of_limits(solution, machine)
    return replace(solution, warnings=[*solution.inputs.warnings, *solution.warnings, *limits])


def _solve_locked(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    index: Index | None,
    lock: lockfile.Lock,
) -> Solution:
    try:
        solution = _solve_wheels(request, constraints, machine, index)
    except Problem as problem:
        # The usual advice names other versions, which a lock rules out.
        if problem.code not in _NOT_ABOUT_VERSIONS and "--locked" in (problem.hint or ""):
            problem.hint = lockfile.RELOCK
        raise
    return replace(solution, stack=structs.replace(solution.stack, packages=lock.packages))


def _solve_wheels(
    request: Request, constraints: Constraints, machine: Machine, index: Index | None
) -> Solution:
    warnings = remembered.check_named_venv(request, constraints, machine)
    try:
        solution = solver.choose_stack(request, constraints, machine, index)
    except Problem as problem:
        if not problem.hint and problem.code != "unsupported-system":
            problem.hint = advice.suggest(request, constraints, machine, index)
        raise
    return replace(solution, warnings=[*warnings, *notes.list_warnings(solution, machine)])
