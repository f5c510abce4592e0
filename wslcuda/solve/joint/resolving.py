"""Solve a query: for each Python in turn, choose torch's build and then every other version."""

import contextlib
import math
import re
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
from wslcuda.target.addons import known
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers.resolver import Answer, Question

# Where torch's own libraries clash with a package, so many releases are tried.
_MAX_EXACT_CLASHES = 4
_SETUPTOOLS_BUILDS_WHEELS = "2024-06-20"  # Before 70.1, it needs the package wheel for that.
# So many minor releases back, a package is of other times than the rest.
_DEEP_STEP = 5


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
    has_builds: bool
    """Whether a source archive is among them, whose needs may be unknown."""


def solve(query: JointQuery, is_final: Callable[[Clash], bool]) -> JointAnswer:
    """Return the outcome for the best Python that has one, or raise the best Python's Clash.

    No other Python is tried after a clash that `is_final`.
    """
    clashes, starts = list[Clash](), list_starts(query)
    for start in starts:
        if clashes and not torches.may_offer(start, clashes[0].missing):
            continue
        try:
            return _avoid_builds(query, _solve_from(query, start), starts)
        except Clash as found:
            clashes.append(found)
            if is_final(clashes[0]) or (found.is_absence and not query.as_of):
                break
    raise clashes[0]


def _avoid_builds(
    query: JointQuery, outcome: JointAnswer, starts: Iterator[Solution]
) -> JointAnswer:
    """Move to a Python that has wheels of what this one would build. Such a build may need Rust."""
    stack, versions = outcome.solution.stack, outcome.answer["versions"]
    names = set(outcome.answer["builds"]) - {*known.ADDONS, *query.declared.no_binary}
    if (
        not names
        or query.request.python
        or query.machine.get_venv_state(stack.venv or "")["state"] == "venv"
    ):
        return outcome
    built = [
        release
        for name, listed in query.uv.pypi.list_releases(names).items()
        for release in listed or []
        if release.wheels and specs.admits(f"=={release.version}", versions[name])
    ]
    others = list(starts) if built else []
    gains = [sum(bool(each.find_wheel(start.stack.python)) for each in built) for start in others]
    for place in sorted(range(len(others)), key=lambda place: -gains[place])[:2]:
        with contextlib.suppress(Clash):
            other = _solve_from(query, others[place]) if gains[place] else outcome
            if len(other.answer["builds"]) < len(outcome.answer["builds"]):
                return other
    return outcome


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
    held = {line.name for line in query.list_lines(start.inputs) if specs.has_ceiling(line)}
    given = torches.keep_limits(torches.describe(sets, query.machine.system.platform), held)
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
    return _Chosen(same or builds, answer["versions"], bool(answer["builds"]))


def _settle(query: JointQuery, start: Solution, chosen: _Chosen) -> Solution:
    """Have the solver choose among those builds, with each companion that a package needs."""
    assert start.choice is not None
    names = start.constraints.packages
    needed = [name for name in MATCHED_SET if name in chosen.versions]
    is_same = torches.identify(start.choice.build) in map(torches.identify, chosen.builds)
    usual = chosen.builds[0].list_packages("")
    is_trimmed = names and query.declared.companions is not None and not query.request.packages
    may_need = (
        ["torchvision"] if is_trimmed and chosen.has_builds and "torchvision" in usual else []
    )
    companions = {
        name: chosen.versions[name]
        for name in needed
        if f"{name}=={chosen.versions[name]}" in packages.load_corrections().stable_companions
        and not torch.is_match(usual.get(name, ""), chosen.versions[name])
    }
    if is_same and not companions and {*needed, *may_need} <= set(start.stack.packages):
        return start
    if names or is_same:
        names = tuple(
            name for name in MATCHED_SET if name in (*start.stack.packages, *needed, *may_need)
        )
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
    if query.as_of and query.as_of < _SETUPTOOLS_BUILDS_WHEELS:
        solution = replace(solution, extras=list(dict.fromkeys([*solution.extras, "wheel"])))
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
        state = query.machine.get_venv_state(stack.venv)
        installed = state["packages"]
        named = {line.name for line in query.declared.lines}
        tritons = {
            name: installed[name] for name in sorted(torches.TRITONS & installed.keys() - named)
        }
        versions = stack.packages | tritons
        own = query.uv.read_requirements(stack.venv, list(versions))
        if "image" in state:  # PyPI may lack its versions of torch's libraries too.
            own |= state["image"]["requires"]
            versions = {name: installed[name] for name in own if name in installed} | versions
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


def raise_floors(uv: Uv, question: Question, answer: Answer, lines: Sequence[Line]) -> Answer:
    """Undo uv's escapes, where that can be done: to a named package's far past, or to a beta.

    uv keeps the newest version of whatever it meets first. So it answers `gradio<5` with a gradio 3
    to keep the newest Pillow, and takes a beta of numba because that has no ceiling on NumPy.
    """
    # These are installed or locked, or have had their say in the choice of torch.
    settled = {*question["preferred"], *packages.load_corrections().built_for_pypi_torch}
    pinned = {line.name for line in lines if specs.find_exact_version(line)}
    texts = [
        extra_packages.strip_hashes(line.text)
        for line in lines
        if line.name not in settled | pinned
    ]
    betas = (
        [] if question.get("allows_prereleases") else sorted(_list_betas(answer) - settled - pinned)
    )
    if not (texts or betas):
        return answer
    alone = question | {
        "requirements": [*texts, *betas],
        "with_dependencies": False,
        "torch_index": None,
    }
    floors = _find_floors(uv.ask(alone)[0]["versions"], answer["versions"], betas)
    # Or uv would get rid of a beta by taking a release of its user that is too old to need it.
    kept = [
        f"{line.name}>={_get_major(answer['versions'][str(line.name)])}"
        for line in lines
        if betas and line.name not in betas
    ]
    while floors:
        constraints = [
            *question["constraints"],
            *kept,
            *(f"{name}>={floors[name][0]}" for name in floors),
        ]
        [raised] = uv.ask(question | {"constraints": constraints})
        if not raised["conflict"] and _list_betas(raised) <= _list_betas(answer):
            return raised
        names = Clash([], raised["conflict"]).names
        name = next((name for name in floors if name in names), next(iter(floors)))
        floors[name] = floors[name][1:]
        floors = {name: rest for name, rest in floors.items() if rest}
    return answer


def _get_major(version: str) -> str:
    return version.partition(".")[0]


def _list_betas(answer: Answer) -> set[str]:
    versions = answer["versions"].items()
    return {name for name, version in versions if re.search(r"\d(a|b|rc)\d", version)} - set(
        MATCHED_SET
    )


def _find_floors(
    newest: Mapping[str, str], taken: Mapping[str, str], betas: Sequence[str]
) -> dict[str, list[str]]:
    """Return the floors to try for each package that is far behind, the highest first."""
    floors = {}
    for name in (name for name in newest if name in taken and "!" not in newest[name]):
        best, have = (*parse_version(newest[name]), 0)[:2], (*parse_version(taken[name]), 0)[:2]
        major = best[:1] if best[0] else best
        is_deep = have < best and (
            name in betas or (have[0] == best[0] and best[1] - have[1] >= _DEEP_STEP)
        )
        wanted = [*([best] if is_deep else []), *([major] if have[: len(major)] < major else [])]
        if wanted:
            floors[name] = list(dict.fromkeys(".".join(map(str, each)) for each in wanted))
    return floors
