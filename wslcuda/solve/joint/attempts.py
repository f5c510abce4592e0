"""Try a project's lock, its date and its series in turn, and give up each only if need be."""

import contextlib
from dataclasses import replace

from wslcuda.index import LazyIndex
from wslcuda.inputs.declared import Declared
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve.joint import addons, consent, idle, moves, refusal, report
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.uv import Clash, Uv
from wslcuda.solve.pins import locked
from wslcuda.solve.solver import Solution


def solve(
    request: Request, machine: Machine, declared: Declared, index: LazyIndex | None, uv: Uv
) -> Solution | None:
    """Return the solution, or None if the machine rules out every torch whatever the lines."""
    key = idle.hash_declared(declared)

    def solve_lines(query: JointQuery) -> Solution:
        return report.build_solution(query, *_solve_lines(query), key)

    def attempt(query: JointQuery) -> Solution:
        return addons.serve(query, solve_lines(query), solve_lines)

    # A project that has been installed as of some day keeps to it when its files change.
    state = machine.get_venv_state(machine.resolve_in_home(request.venv or "/"))
    earlier = state.get("resolution")
    usual = earlier["as_of"] if earlier and request.path else declared.last_commit
    as_of = None if request.as_of == "none" else request.as_of or declared.exclude_newer or usual
    declared = consent.settle(declared, request, machine, uv)
    query = JointQuery(request, machine, index, uv, declared, as_of)
    if declared.lock:
        # As in uv: the lock holds whole where it can, and else each version that can stay does.
        strict = replace(request, relax=False)
        with contextlib.suppress(Clash):
            held = attempt(replace(query, request=strict, declared=locked.hold(declared, machine)))
            return replace(held, request=replace(held.request, relax=request.relax))
        query = replace(query, near=locked.find_versions(declared, "3.12", machine).get("torch"))
    try:
        return attempt(query)
    except Clash as found:
        if as_of and not (request.as_of or declared.exclude_newer or found.problem):
            with contextlib.suppress(Clash):
                solution = attempt(replace(query, as_of=None))
                warning = f"As of {as_of}, the project has no solution, so no date holds."
                return replace(solution, warnings=[*solution.warnings, warning])
        # A project's series follows its files, and not what they once asked for.
        may_move = request.path and state["state"] == "venv" and not request.cuda
        if may_move and (solved := refusal.solve_in_other_series(query)):
            return addons.serve(query, report.build_solution(query, *solved, key), solve_lines)
        if problem := refusal.build_problem(query, found):
            raise problem from None
        return None


def _solve_lines(query: JointQuery) -> moves.Solved:
    needed = moves.list_first(query)
    try:
        return moves.solve(query, needed)
    except Clash:
        if not query.request.relax:
            raise
    return moves.relax(query, needed)
