"""Try a project's lock, advice, date and series in turn, and give up each only if need be."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import msgspec
from packaging.version import Version

from wslcuda.catalog import packages
from wslcuda.index import LazyIndex
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.machine.model import Machine
from wslcuda.results import Held
from wslcuda.settings.request import Request
from wslcuda.solve.joint import addons, bounds, consent, idle, lines, moves, refusal, report
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.uv import Clash, Uv
from wslcuda.solve.pins import locked
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.envs.venv_state import MATCHED_SET

_Attempt = Callable[[JointQuery], Solution]
_MAX_BOUNDS = 6


def solve(
    request: Request, machine: Machine, declared: Declared, index: LazyIndex | None, uv: Uv
) -> Solution | None:
    """Return the solution, or None if the machine rules out every torch whatever the lines."""
    key = idle.hash_declared(declared)

    def solve_lines(query: JointQuery) -> Solution:
        return report.build_solution(query, *_solve_lines(query), key)

    def attempt(query: JointQuery) -> Solution:
        query, solution = _hold_bounds(query, solve_lines)
        return addons.serve(query, solution, solve_lines)

    # A project that has been installed as of some day keeps to it when its files change.
    state = machine.get_venv_state(machine.resolve_in_home(request.venv or "/"))
    earlier = state.get("resolution")
    usual = earlier["as_of"] if earlier and request.path else declared.idle_since
    as_of = None if request.as_of == "none" else request.as_of or declared.exclude_newer or usual
    declared = consent.settle(declared, request, machine, uv)
    noted = idle.list_kept_bounds(earlier, declared) if earlier and not request.upgrade else []
    declared = lines.hold(declared, request.held or noted)
    query = _confirm_guesses(
        JointQuery(request, machine, index, uv, declared, as_of), state.get("packages", {})
    )
    if declared.lock:
        # As in uv: the lock holds whole where it can, and else each version that can stay does.
        with contextlib.suppress(Clash):
            return _try_strictly(query, locked.hold(query.declared, machine), attempt)
        query = replace(query, near=locked.find_versions(declared, "3.12", machine).get("torch"))
    advice = _select_advice(query, is_new=state["state"] != "venv")
    query = replace(
        query, near=query.near or next(map(specs.find_exact_version, advice.lines), None)
    )
    for taken in _list_parts(advice):
        with contextlib.suppress(Clash):
            solution = _try_strictly(query, _take_advice(query.declared, taken), attempt)
            return _warn_of_advice(solution, advice)
    try:
        return _warn_of_advice(attempt(query), advice)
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


def _try_strictly(query: JointQuery, declared: Declared, attempt: _Attempt) -> Solution:
    """Solve for these lines, and move no pin for them."""
    solution = attempt(
        replace(query, request=replace(query.request, relax=False), declared=declared)
    )
    return replace(solution, request=replace(solution.request, relax=query.request.relax))


def _confirm_guesses(query: JointQuery, installed: dict[str, str]) -> JointQuery:
    """Keep a module's package only if it was out in the project's time, and its wheel has that."""
    guesses = {
        str(line.name): line.module
        for line in query.declared.lines
        if line.module and line.name not in installed
    }
    if not guesses or query.request.bundle:  # A bundle has only what was confirmed.
        return query
    day, wheels, late = query.as_of or "9999", {}, dict[str, Version]()
    for name, listed in query.uv.pypi.list_releases(guesses).items():
        built = [release for release in listed or [] if release.wheels]
        if listed and built and min(release.day for release in listed) <= day:
            of_then = [release for release in built if release.day <= day]
            wheels[name] = str((of_then[-1] if of_then else built[0]).find_wheel())
            late |= {} if of_then else {name: built[0].version}
    found = query.uv.pypi.read_modules((wheels[name], guesses[name]) for name in wheels)
    confirmed = [name for name, module in zip(wheels, found, strict=True) if module]
    # Where it then had only source archives, its first wheel's series is the nearest.
    nearest = [Line(f"{name}=={late[name].major}.*", "its first wheel", name) for name in late]
    return replace(
        query,
        declared=msgspec.structs.replace(
            query.declared, constraints=[*query.declared.constraints, *nearest]
        ),
        unconfirmed=tuple(name for name in guesses if name not in confirmed),
        undated=tuple(late),
    )


def _hold_bounds(query: JointQuery, solve_lines: _Attempt) -> tuple[JointQuery, Solution]:
    """Solve, and again with each bound that the code or a package needs and nobody declares."""
    solution = solve_lines(query)
    unmet: list[Held] = []
    for _ in range(0 if query.declared.lock else _MAX_BOUNDS):
        settled = [*unmet, *lines.list_held(query.declared)]
        waiting = (each for each in bounds.list_choices(query, solution) if each[0] not in settled)
        if not (choices := next(waiting, None)):
            break
        if found := next(
            filter(None, (_try_bound(query, solution, each, solve_lines) for each in choices)), None
        ):
            query, solution = found
        else:
            unmet.append(choices[0])
    if bound := next(bounds.list_unbuildable(query, solution.stack.packages), None):
        raise _build_unbuildable(query, bound)
    still = [each[0] for each in bounds.list_choices(query, solution)] if unmet else []
    warnings = [_explain_unmet(query, bound) for bound in unmet if bound in still]
    return query, replace(solution, warnings=[*solution.warnings, *warnings])


def _try_bound(
    query: JointQuery, solution: Solution, bound: Held, solve_lines: _Attempt
) -> tuple[JointQuery, Solution] | None:
    """Solve with a bound. It is not worth a build of what has wheels only for other Pythons."""
    held = replace(query, declared=lines.hold(query.declared, [bound]))
    try:
        if bound.name in MATCHED_SET:  # Where the GPU rules it out, no pin need be tried.
            replace(query, declared=lines.hold(Declared(), [bound])).choose(None)
        mended = solve_lines(held)
    except Clash:
        return None
    new = set(mended.stack.builds) - set(solution.stack.builds)
    built = (query.uv.pypi.find_release(name, mended.stack.resolved[name]) for name in new)
    return None if any(each and each.wheels for each in built) else (held, mended)


def _find_pin_in_the_way(query: JointQuery, bound: Held) -> Line | None:
    own = (line for line in query.declared.lines if line.name == bound.name and not line.is_held)
    pins = (line for line in own if line.is_from_index and specs.has_ceiling(line))
    return None if query.request.relax else next(pins, None)


def _find_way_forward(bound: Held) -> str:
    changes = packages.load_corrections().changes
    own = (
        each for each in changes if (each.name, "<" + each.since) == (bound.name, bound.specifier)
    )
    return next((each.instead for each in own if each.uses or each.headers), "")


def _explain_unmet(query: JointQuery, bound: Held) -> str:
    """The check of the imports has the last word."""
    pin = _find_pin_in_the_way(query, bound)
    why = f"{pin} is in the way" if pin else "that cannot be had here"
    instead = _find_way_forward(bound)
    return f"{bound.why}. That takes {bound.name}{bound.specifier}, but {why}. {instead}".strip()


def _build_unbuildable(query: JointQuery, bound: Held) -> Problem:
    pin = _find_pin_in_the_way(query, bound)
    why = f"{pin} is in the way" if pin else "no such torch fits this GPU and the other packages"
    evidence = [f"{bound.why}.", f"That takes {bound.name}{bound.specifier}, but {why}."]
    message = "an extension cannot be built against this torch"
    command = f"Try: {query.request.format_command(relax=True)}" if pin else ""
    return Problem("no-solution", message, evidence, command or _find_way_forward(bound))


def _select_advice(query: JointQuery, is_new: bool) -> Declared:
    """Return the advice that no flag, lock or installed environment has overtaken."""
    request, advice = query.request, query.declared.advice
    if not (advice and is_new) or query.declared.lock:
        return Declared()
    is_torch_open = not (request.torch or request.nightly or request.wheel or request.upgrade)
    return Declared(
        lines=advice.lines if is_torch_open else [],
        pythons=[] if request.python else advice.pythons,
        torch_index=advice.torch_index if is_torch_open and not request.cuda else None,
    )


def _list_parts(advice: Declared) -> list[Declared]:
    """List ever less of the advice: all, that without its CUDA, and its Python alone."""
    parts = [
        advice,
        Declared(lines=advice.lines, pythons=advice.pythons),
        Declared(pythons=advice.pythons),
    ]
    return [part for place, part in enumerate(parts) if part not in (Declared(), *parts[:place])]


def _take_advice(declared: Declared, advice: Declared) -> Declared:
    return msgspec.structs.replace(
        declared,
        constraints=[*declared.constraints, *advice.lines],
        pythons=[*declared.pythons, *advice.pythons],
        torch_index=declared.torch_index or advice.torch_index,
    )


def _warn_of_advice(solution: Solution, advice: Declared) -> Solution:
    def list_missed() -> Iterator[str]:
        stack = solution.stack
        for line in advice.lines:
            if not specs.is_met_by(line, stack.packages):
                yield f"{line} cannot be had here, so torch {stack.packages['torch']} is taken."
        for line in advice.pythons:
            if not specs.admits_python(line, str(stack.python)):
                yield f"{line} cannot be had with the rest, so Python {stack.python} is taken."

    return replace(solution, warnings=[*solution.warnings, *list_missed()])
