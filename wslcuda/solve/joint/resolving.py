"""Solve a query: for each Python in turn, choose torch's build and then every other version."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from wslcuda.catalog import packages, torch
from wslcuda.catalog.torch import Build
from wslcuda.index import listing
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Line
from wslcuda.solve import pythons, solver
from wslcuda.solve.joint import torches, uv
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.uv import Clash, Uv, tie_to_pypi
from wslcuda.solve.pins import requirement_pins
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers.resolver import Answer, Question

# Where torch's own libraries clash with a package, so many releases are tried.
_MAX_EXACT_CLASHES = 4


@dataclass(frozen=True)
class JointAnswer:
    solution: Solution
    """Without warnings."""
    question: Question
    answer: Answer
    is_exact: bool
    """Whether uv saw the requirements of this very build of torch."""
    unsuited: Mapping[str, str] = field(default_factory=dict)
    """What each package needs of torch's build, and could not be given."""


@dataclass(frozen=True)
class _Chosen:
    builds: list[Build]
    versions: dict[str, str]


def solve(query: JointQuery, is_final: Callable[[Clash], bool]) -> JointAnswer:
    """Return the outcome for the best Python that has one, or raise the best Python's Clash.

    No other Python is tried after a clash that `is_final`.
    """
    clashes = []
    for start in list_starts(query):
        try:
            return _solve_from(query, start)
        except Clash as found:
            clashes.append(found)
            if is_final(clashes[0]) or (found.is_absence and not query.as_of):
                break
    raise clashes[0]


def _solve_from(query: JointQuery, start: Solution) -> JointAnswer:
    """Try ever more builds of torch. One that a package cannot use is the last resort."""
    clashes: list[Clash] = []
    fallback = None
    for tier in torches.list_tiers(start, query.as_of, query.near):
        try:
            outcome = _solve_among(query, start, tier)
        except Clash as found:
            clashes.append(found)
            continue
        if not outcome.unsuited:
            return outcome
        fallback = fallback or outcome
    if fallback:
        return fallback
    raise clashes[-1]


def _solve_among(query: JointQuery, start: Solution, builds: list[Build]) -> JointAnswer:
    clashes: list[Clash] = []
    while builds and sum(not found.problem for found in clashes) < _MAX_EXACT_CLASHES:
        try:
            chosen, limits, unsuited = _choose_builds(query, start, builds)
        except Clash as found:
            clashes.append(found)
            break
        try:
            outcome = _resolve_exactly(query, _settle(query, start, chosen), limits)
            return replace(outcome, unsuited=unsuited)
        except Clash as found:
            clashes.append(found)
            builds = [build for build in builds if build not in chosen.builds]
    raise next((found for found in clashes if not found.problem), clashes[0])


def _choose_builds(
    query: JointQuery, start: Solution, builds: list[Build]
) -> tuple[_Chosen, tuple[str, ...], dict[str, str]]:
    """Return the builds of one release, the limits that they put on others, and what misses."""
    platform = query.machine.system.platform
    chosen = _resolve_openly(query, start, builds, ())
    suited = [
        build
        for build in chosen.builds
        if not torches.find_unsuited(build, chosen.versions, platform)
    ]
    if suited:
        return replace(chosen, builds=suited), (), {}
    groups: dict[tuple[str, ...], list[Build]] = {}
    for build in builds:
        if (limits := torches.limit_neighbours(build, chosen.versions, platform)) is not None:
            groups.setdefault(limits, []).append(build)
    for limits, group in groups.items():
        try:
            return _resolve_openly(query, start, group, limits), limits, {}
        except Clash:
            continue
    return chosen, (), torches.find_unsuited(chosen.builds[0], chosen.versions, platform)


def _resolve_openly(
    query: JointQuery, start: Solution, builds: list[Build], limits: tuple[str, ...]
) -> _Chosen:
    """Let uv take any of these releases. torch comes last, so that it gives way."""
    python = str(start.stack.python)
    sets = [build.list_packages(python) for build in builds]
    if start.choice and builds == [start.choice.build]:
        sets = [sets[0] | start.stack.packages]
    question = query.build_full_question(start, ["torch"], limits)
    given = torches.keep_limits(torches.describe(sets, query.machine.system.platform))
    if query.request.bundle:  # It has one torch, and what that very wheel needs.
        given = {pin: [] for pin in given}
    followers = packages.load_corrections().built_for_pypi_torch
    is_kept = start.choice and start.choice.is_kept and builds == [start.choice.build]
    if not is_kept and any(line.name in followers for line in query.declared.lines):
        given |= torches.describe_stable_companions()  # They pin the newest that goes with theirs.
    [answer] = query.uv.ask(question | {"given": given})
    _require_solved(query, answer, start, torches.format_span(builds))
    release = answer["versions"].get("torch")
    same = [build for build in builds if torch.strip_variant(build.torch) == release]
    return _Chosen(same or builds, answer["versions"])


def _settle(query: JointQuery, start: Solution, chosen: _Chosen) -> Solution:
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
        return solver.choose_stack(query.request, constraints, query.machine, query.index)
    except Problem as problem:
        if problem.code in listing.NO_ANSWER:
            raise
        raise Clash([], problem=problem) from None


def _resolve_exactly(query: JointQuery, solution: Solution, limits: tuple[str, ...]) -> JointAnswer:
    """Resolve with this very build of torch if its metadata can be had, and else without."""
    stack = solution.stack
    plain = [f"{name}=={torch.strip_variant(version)}" for name, version in stack.packages.items()]
    base = query.build_full_question(solution, solution.extras, limits)
    described = torches.describe([stack.packages], query.machine.system.platform)
    question = base | {"requirements": [*base["requirements"], *plain], "given": described}
    if exact := _build_exact_question(query, solution, base, described):
        if query.uv.ask(exact)[0]["conflict"]:
            exact = query.uv.tie_triton(exact)
        [answer] = query.uv.ask(exact)
        # A nightly may need more that only its own index has.
        if (
            not answer["conflict"]
            or uv.from_conflict(answer["conflict"], query.declared.lines).lines
        ):
            _require_solved(query, answer, solution, stack.packages["torch"])
            return JointAnswer(solution, exact, answer, is_exact=True)
    [answer] = query.uv.ask(question)
    _require_solved(query, answer, solution, stack.packages["torch"])
    return JointAnswer(solution, question, answer, is_exact=False)


def _build_exact_question(
    query: JointQuery, solution: Solution, base: Question, described: Mapping[str, list[str]]
) -> Question | None:
    stack, index = solution.stack, query.index
    pins = [f"{name}=={version}" for name, version in stack.packages.items()]
    with_pins = base | {"requirements": [*base["requirements"], *pins]}
    if solution.choice and solution.choice.is_kept and stack.venv and query.uv.is_on_host:
        installed = query.machine.get_venv_state(stack.venv)["packages"]
        named = {line.name for line in query.declared.lines}
        tritons = {
            name: installed[name] for name in sorted(torches.TRITONS & installed.keys() - named)
        }
        versions = stack.packages | tritons
        own = query.uv.read_requirements(stack.venv, list(versions))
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
    return exact if query.uv.ask(tied)[0]["conflict"] else tied


def _require_solved(query: JointQuery, answer: Answer, solution: Solution, span: str) -> None:
    if not answer["conflict"]:
        return
    lines = [*query.list_lines(solution.inputs), *query.declared.constraints]
    found = uv.from_conflict(answer["conflict"], lines, span)
    if found.mentions("torch") and not found.is_absence:
        own = (line for line in query.declared.lines if line.name in MATCHED_SET)
        found.lines += [line for line in own if line.is_from_index and specs.has_ceiling(line)]
    if found.is_about_python:
        found.lines += query.declared.pythons
    raise found


def list_starts(query: JointQuery) -> Iterator[Solution]:
    """Yield the machine's choice for each Python, first those where the pins have wheels."""
    try:
        usual: Solution | None = query.choose(None)
    except Clash:
        usual = None
        if not _choose_for_other_pythons(query, None):
            raise
    if usual:
        is_there = query.machine.get_venv_state(usual.stack.venv or "")["state"] == "venv"
        if is_there or (not query.near and _count_builds(query, [usual]) == [0]):
            yield usual
            yield from _sort_by_wheels(query, _choose_for_other_pythons(query, usual))
            return
    yield from _sort_by_wheels(
        query, [*filter(None, [usual]), *_choose_for_other_pythons(query, usual)]
    )


def _choose_for_other_pythons(query: JointQuery, usual: Solution | None) -> list[Solution]:
    if query.request.python:
        return []
    starts = []
    for python in pythons.list_obtainable(query.request, query.machine, query.index):
        if (
            python != (usual and usual.stack.python)
            and requirement_pins.admits_python(query.declared, python)
            and requirement_pins.keeps_torch_lines(query.declared, python, query.machine)
        ):
            try:
                starts.append(query.choose(python))
            except Clash:
                continue
    return starts


def _sort_by_wheels(query: JointQuery, starts: list[Solution]) -> list[Solution]:
    counts = _count_builds(query, starts) if len(starts) > 1 else [0] * len(starts)
    distances = [
        torches.measure_distance(start, query.near) if query.near else () for start in starts
    ]
    order = sorted(range(len(starts)), key=lambda place: (counts[place], distances[place]))
    return [starts[place] for place in order]


def _count_builds(query: JointQuery, starts: list[Solution]) -> list[float]:
    """Count, for each one's Python, the lines that are held to a version without a wheel."""
    lines = query.list_lines(starts[0].inputs)
    named = {line.name for line in lines if ";" not in line.text}
    lines += [line for line in query.declared.constraints if line.is_locked and line.name in named]
    if query.as_of:
        lines.append(Line("numpy", "torch", "numpy"))
    else:
        lines = list(filter(specs.has_ceiling, lines))
    if not lines:
        return [0] * len(starts)
    answers = query.ask_about_wheels(lines, [str(start.stack.python) for start in starts])
    if (first := uv.from_conflict(answers[0]["conflict"], lines)).is_absence and not query.as_of:
        raise first
    counts = [
        math.inf if answer["conflict"] else len(answer["builds"] + answer["undated"])
        for answer in answers
    ]
    # A torch of another day weighs more than every other package.
    is_late = (query.as_of and not torches.was_out(start, query.as_of) for start in starts)
    return [
        count + len(lines) * 2 if late else count
        for count, late in zip(counts, is_late, strict=True)
    ]


# Alone, it keeps the newest Pillow, and so answers `gradio<5` with a gradio 3 that does not import.


def raise_floors(uv: Uv, question: Question, answer: Answer, lines: Sequence[Line]) -> Answer:
    """Return an answer in which each line has its newest major version, where that can be had."""
    # These are installed or locked, or have had their say in the choice of torch.
    settled = {*question["preferred"], *packages.load_corrections().built_for_pypi_torch}
    free = [
        line for line in lines if line.name not in settled and not specs.find_exact_version(line)
    ]
    if not free:
        return answer
    texts = [extra_packages.strip_hashes(line.text) for line in free]
    alone = question | {"requirements": texts, "with_dependencies": False, "torch_index": None}
    floors = _find_floors(uv.ask(alone)[0]["versions"], answer["versions"])
    while floors:
        constraints = [*question["constraints"], *(f"{name}>={floors[name]}" for name in floors)]
        [raised] = uv.ask(question | {"constraints": constraints})
        if not raised["conflict"]:
            return raised
        names = Clash([], raised["conflict"]).names
        del floors[next((name for name in floors if name in names), next(iter(floors)))]
    return answer


def _find_floors(newest: Mapping[str, str], taken: Mapping[str, str]) -> dict[str, str]:
    majors = {name: _get_major(version) for name, version in newest.items() if "!" not in version}
    return {
        name: ".".join(map(str, major))
        for name, major in majors.items()
        if name in taken and _get_major(taken[name]) < major
    }


def _get_major(version: str) -> tuple[int, ...]:
    numbers = parse_version(version)
    return numbers[:1] if numbers[0] else numbers[:2]
