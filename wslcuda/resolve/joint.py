"""Solve a task: for each Python in turn, choose torch's build and then every other version."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from wslcuda.catalog import packages, torch
from wslcuda.catalog.torch import Build
from wslcuda.inputs import specs
from wslcuda.resolve import clash, torches
from wslcuda.resolve.clash import Clash
from wslcuda.resolve.starts import list_starts
from wslcuda.resolve.task import Task
from wslcuda.resolve.uv import tie_to_pypi
from wslcuda.solve import listing, solver
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers.resolver import Answer, Question

# Where torch's own libraries clash with a package, so many releases are tried.
_MAX_EXACT_CLASHES = 4


@dataclass(frozen=True)
class Outcome:
    solution: Solution
    """Without warnings."""
    question: Question
    answer: Answer
    is_exact: bool
    """Whether uv saw the requirements of this very build of torch."""
    unsuited: tuple[str, ...] = ()
    """What a package needs of torch's build, and could not be given."""


@dataclass(frozen=True)
class _Chosen:
    builds: list[Build]
    versions: dict[str, str]


def solve(task: Task, is_final: Callable[[Clash], bool]) -> Outcome:
    """Return the outcome for the best Python that has one, or raise the best Python's Clash.

    No other Python is tried after a clash that `is_final`.
    """
    clashes = []
    for start in list_starts(task):
        try:
            return _solve_from(task, start)
        except Clash as found:
            clashes.append(found)
            if is_final(clashes[0]) or (found.is_absence and not task.as_of):
                break
    raise clashes[0]


def _solve_from(task: Task, start: Solution) -> Outcome:
    """Try ever more builds of torch. One that a package cannot use is the last resort."""
    clashes: list[Clash] = []
    fallback = None
    for tier in torches.list_tiers(start, task.as_of, task.near):
        try:
            outcome = _solve_among(task, start, tier)
        except Clash as found:
            clashes.append(found)
            continue
        if not outcome.unsuited:
            return outcome
        fallback = fallback or outcome
    if fallback:
        return fallback
    raise clashes[-1]


def _solve_among(task: Task, start: Solution, builds: list[Build]) -> Outcome:
    clashes: list[Clash] = []
    while builds and sum(not found.problem for found in clashes) < _MAX_EXACT_CLASHES:
        try:
            chosen, limits, unsuited = _choose_builds(task, start, builds)
        except Clash as found:
            clashes.append(found)
            break
        try:
            outcome = _resolve_exactly(task, _settle(task, start, chosen), limits)
            return replace(outcome, unsuited=unsuited)
        except Clash as found:
            clashes.append(found)
            builds = [build for build in builds if build not in chosen.builds]
    raise next((found for found in clashes if not found.problem), clashes[0])


def _choose_builds(
    task: Task, start: Solution, builds: list[Build]
) -> tuple[_Chosen, tuple[str, ...], tuple[str, ...]]:
    """Return the builds of one release, the limits that they put on others, and what misses."""
    platform = task.machine.system.platform
    chosen = _resolve_openly(task, start, builds, ())
    suited = [
        build
        for build in chosen.builds
        if not torches.list_unsuited(build, chosen.versions, platform)
    ]
    if suited:
        return replace(chosen, builds=suited), (), ()
    groups: dict[tuple[str, ...], list[Build]] = {}
    for build in builds:
        if (limits := torches.limit_neighbours(build, chosen.versions, platform)) is not None:
            groups.setdefault(limits, []).append(build)
    for limits, group in groups.items():
        try:
            return _resolve_openly(task, start, group, limits), limits, ()
        except Clash:
            continue
    return chosen, (), tuple(torches.list_unsuited(chosen.builds[0], chosen.versions, platform))


def _resolve_openly(
    task: Task, start: Solution, builds: list[Build], limits: tuple[str, ...]
) -> _Chosen:
    """Let uv take any of these releases. torch comes last, so that it gives way."""
    python = str(start.stack.python)
    sets = [build.list_packages(python) for build in builds]
    if start.choice and builds == [start.choice.build]:
        sets = [sets[0] | start.stack.packages]
    question = task.build_full_question(start, ["torch"], limits)
    given = torches.keep_limits(torches.describe(sets, task.machine.system.platform))
    if task.request.bundle:  # It has one torch, and what that very wheel needs.
        given = {pin: [] for pin in given}
    followers = packages.load_corrections().built_for_pypi_torch
    is_kept = start.choice and start.choice.is_kept and builds == [start.choice.build]
    if not is_kept and any(line.name in followers for line in task.declared.lines):
        given |= torches.describe_stable_companions()  # They pin the newest that goes with theirs.
    [answer] = task.uv.ask(question | {"given": given})
    _require_solved(task, answer, start, torches.format_span(builds))
    release = answer["versions"].get("torch")
    same = [build for build in builds if torch.strip_variant(build.torch) == release]
    return _Chosen(same or builds, answer["versions"])


def _settle(task: Task, start: Solution, chosen: _Chosen) -> Solution:
    """Have the solver choose among those builds, with each companion that a package needs."""
    assert start.choice is not None
    names = start.constraints.packages
    needed = [name for name in MATCHED_SET if name in chosen.versions]
    is_same = torches.identify(start.choice.build) in map(torches.identify, chosen.builds)
    usual = chosen.builds[0].list_packages("")
    companions = {
        name: chosen.versions[name]
        for name in needed
        if f"{name}=={chosen.versions[name]}" in packages.load_corrections().stable_companions
        and not torch.is_match(usual.get(name, ""), chosen.versions[name])
    }
    if is_same and not companions and set(needed) <= set(start.stack.packages):
        return start
    if names or is_same:
        names = tuple(name for name in MATCHED_SET if name in (*start.stack.packages, *needed))
    constraints = replace(
        start.inputs.pin("python", start.inputs.python or start.stack.python, "the solver"),
        allowed_builds=frozenset(map(torches.identify, chosen.builds)),
        companions=companions,
        packages=names,
    )
    try:
        return solver.choose_stack(task.request, constraints, task.machine, task.index)
    except Problem as problem:
        if problem.code in listing.NO_ANSWER:
            raise
        raise Clash([], problem=problem) from None


def _resolve_exactly(task: Task, solution: Solution, limits: tuple[str, ...]) -> Outcome:
    """Resolve with this very build of torch if its metadata can be had, and else without."""
    stack = solution.stack
    plain = [f"{name}=={torch.strip_variant(version)}" for name, version in stack.packages.items()]
    base = task.build_full_question(solution, solution.extras, limits)
    described = torches.describe([stack.packages], task.machine.system.platform)
    question = base | {"requirements": [*base["requirements"], *plain], "given": described}
    if exact := _build_exact_question(task, solution, base, described):
        if task.uv.ask(exact)[0]["conflict"]:
            exact = task.uv.tie_triton(exact)
        [answer] = task.uv.ask(exact)
        # A nightly may need more that only its own index has.
        if (
            not answer["conflict"]
            or clash.from_conflict(answer["conflict"], task.declared.lines).lines
        ):
            _require_solved(task, answer, solution, stack.packages["torch"])
            return Outcome(solution, exact, answer, is_exact=True)
    [answer] = task.uv.ask(question)
    _require_solved(task, answer, solution, stack.packages["torch"])
    return Outcome(solution, question, answer, is_exact=False)


def _build_exact_question(
    task: Task, solution: Solution, base: Question, described: Mapping[str, list[str]]
) -> Question | None:
    stack, index = solution.stack, task.index
    pins = [f"{name}=={version}" for name, version in stack.packages.items()]
    with_pins = base | {"requirements": [*base["requirements"], *pins]}
    if solution.choice and solution.choice.is_kept and stack.venv and task.reads_venv:
        installed = task.machine.get_venv_state(stack.venv)["packages"]
        named = {line.name for line in task.declared.lines}
        tritons = {
            name: installed[name] for name in sorted(torches.TRITONS & installed.keys() - named)
        }
        versions = stack.packages | tritons
        own = task.uv.read_requirements(stack.venv, list(versions))
        given = {
            f"{name}=={version}": own.get(
                name, described.get(f"{name}=={torch.strip_variant(version)}", [])
            )
            for name, version in versions.items()
        }
        return with_pins | {"given": given}
    if solution.constraints.wheel_files.keys() & set(MATCHED_SET):
        return None
    if not stack.index_url:
        return tie_to_pypi(with_pins, stack.packages)
    is_mirror = bool(solution.constraints.torch_mirror)
    if not (index and index.has_metadata(stack.index_url, stack.packages["torch"], is_mirror)):
        return None
    exact = base | {"torch_index": stack.index_url, "from_torch_index": pins}
    tritons_needed = torches.list_triton_requirements(stack.packages["torch"])
    tied = exact | {"from_torch_index": [*pins, *tritons_needed]}
    return exact if task.uv.ask(tied)[0]["conflict"] else tied


def _require_solved(task: Task, answer: Answer, solution: Solution, span: str) -> None:
    if not answer["conflict"]:
        return
    lines = [*task.list_lines(solution.inputs), *task.declared.constraints]
    found = clash.from_conflict(answer["conflict"], lines, span)
    if "torch" in found.reason and not found.is_absence:
        own = (line for line in task.declared.lines if line.name in MATCHED_SET)
        found.lines += [line for line in own if line.is_from_index and specs.has_ceiling(line)]
    if found.is_about_python:
        found.lines += task.declared.pythons
    raise found
