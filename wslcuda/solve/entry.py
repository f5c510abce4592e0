"""The one way into the solver, for `up`, `plan`, `pick`, `lock`, `bundle` and site.yml."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex
from wslcuda.index.listing import Index
from wslcuda.machine.model import Machine
from wslcuda.results import Emit
from wslcuda.settings.request import Request
from wslcuda.solve import advice, needs, remembered, solver, warning_texts
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.pins.gather import gather_constraints, read_declared
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem


def read_constraints(request: Request, machine: Machine, link: Link) -> Constraints:
    """Read the settings, and the files that they name on whichever machine has them."""
    reads_uv_project = link.is_local and request.verb == "up"
    return gather_constraints(request, machine, reads_uv_project, read_declared(request, link))


def solve(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    index: LazyIndex | None,
    link: Link,
    emit: Emit,
) -> Solution:
    """Return the stack that fits, or raise a Problem with the nearest command that would.

    Without an `index`, the catalog alone answers for torch. `link` leads to uv and to conda.
    """
    solve_on = partial(_solve, index=index, link=link, emit=emit)
    if machine.facts.get("images") or any(
        "layer" in each for each in machine.facts["environments"]
    ):
        from wslcuda.solve import images

        return needs.settle(images.solve(request, constraints, machine, solve_on), machine)
    return needs.settle(solve_on(request, constraints, machine), machine)


def _solve(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    index: LazyIndex | None,
    link: Link,
    emit: Emit,
) -> Solution:
    if not (constraints.declared.lines or constraints.declared.files):
        return _solve_torch(request, constraints, machine, index, link, emit)
    from wslcuda.solve.joint import lines  # These import packaging, which is slow.

    if request.needs_python and not (request.conda or request.lock):
        solution, constraints = _solve_jointly(request, constraints, machine, index, link, emit)
    elif constraints.declared.indexes and not link.is_replay:
        from wslcuda.solve.joint import consent, uv

        # No index is asked in such a plan, so the plan itself is the question of consent.
        with uv.open_resolver(request, machine, link, emit) as resolver:
            given = replace(request, index_consent="given")
            declared = consent.settle(constraints.declared, given, machine, resolver)
        solution, constraints = None, replace(constraints, declared=declared)
    else:
        solution = None
    solution = solution or _solve_torch(
        request, lines.drop_guesses(constraints), machine, index, link, emit
    )
    return lines.describe(solution, machine)


def solve_wheels(
    request: Request, constraints: Constraints, machine: Machine, index: Index | None
) -> Solution:
    """Choose torch's wheels without a look at the further packages."""
    remembered.check_named_venv(request, constraints, machine)
    try:
        solution = solver.choose_stack(request, constraints, machine, index)
    except Problem as problem:
        if not problem.hint and problem.code != "unsupported-system":
            problem.hint = advice.suggest(request, constraints, machine, index)
        raise
    solution = warning_texts.add_warnings(solution, machine)
    if request.lock:
        stack = structs.replace(solution.stack, packages=request.lock.packages)
        return replace(solution, stack=stack)
    return solution


def _solve_torch(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    index: Index | None,
    link: Link,
    emit: Emit,
) -> Solution:
    if not request.conda:
        return solve_wheels(request, constraints, machine, index)
    from wslcuda.solve import conda

    resolve = conda.build_resolver(request, machine, link, emit)
    solution = conda.solve(request, constraints, machine, resolve)
    return warning_texts.add_common_warnings(solution, machine)


def _solve_jointly(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    index: LazyIndex | None,
    link: Link,
    emit: Emit,
) -> tuple[Solution | None, Constraints]:
    """Return the solution, or else the constraints with which torch is to be chosen alone."""
    from wslcuda.solve.joint import idle

    declared = constraints.declared
    if found := idle.find_solution(request, machine, declared):
        return found, constraints
    from wslcuda.solve.joint import attempts, uv

    try:
        with uv.open_resolver(request, machine, link, emit) as resolver:
            return attempts.solve(request, machine, declared, index, resolver), constraints
    except Problem as problem:
        may_guess = request.offline or link.is_replay or request.wheel or request.verb == "pick"
        has_no_uv = problem.code in ("uv-unavailable", "resolver-failed")
        # Only the resolver holds an install to a lock.
        is_needed = declared.lock and request.verb == "up"
        if is_needed or not (has_no_uv or (problem.details.get("lacks_pypi") and may_guess)):
            raise
        why = "; ".join([problem.message, *problem.evidence[:2]]).rstrip(".")
        return None, constraints.add_warning(f"The other packages were not resolved: {why}.")
