"""Solve one set of lines: choose the Python, then torch's build, then every other version."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from wslcuda.catalog import packages, torch
from wslcuda.catalog.torch import Build
from wslcuda.index import LazyIndex
from wslcuda.inputs import requirement_pins, specs
from wslcuda.inputs.gather import gather_constraints
from wslcuda.machine.model import Machine
from wslcuda.resolve import clash, torches
from wslcuda.resolve.clash import Clash
from wslcuda.resolve.uv import Uv, build_question
from wslcuda.settings.request import Request
from wslcuda.solve import listing, pythons, solver
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.declared import Declared, Line
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.envs import extra_packages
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
class Solver:
    request: Request
    machine: Machine
    index: LazyIndex | None
    uv: Uv
    declared: Declared
    as_of: str | None = None
    deferred: tuple[str, ...] = ()
    """The packages that are left to an index of the files' own."""
    near: str | None = None
    """A release of torch to stay close to."""
    reads_venv: bool = True
    """False for a snapshot, whose environments are not here."""

    def solve(self, is_final: Callable[[Clash], bool]) -> Outcome:
        """Return the outcome for the best Python that has one, or raise the best Python's Clash.

        No other Python is tried after a clash that `is_final`.
        """
        clashes = []
        for start in self._list_starts():
            try:
                return self._solve_from(start)
            except Clash as found:
                clashes.append(found)
                if is_final(clashes[0]) or (found.is_absence and not self.as_of):
                    break
        raise clashes[0]

    def list_lines(self, constraints: Constraints) -> list[Line]:
        """List the lines that uv is asked about."""
        taken = set(constraints.additions)
        skipped = {*self.deferred, *constraints.wheel_files}
        lines = (line for line in self.declared.lines if line.text in taken)
        return [line for line in lines if line.is_from_index and line.name not in skipped]

    def ask_about_wheels(self, lines: list[Line], versions: list[str]) -> list[Answer]:
        """Ask which of the lines have no wheel, for each of these Pythons."""
        texts = [extra_packages.strip_hashes(line.text) for line in lines]
        questions = (self._build_question(python) for python in versions)
        return self.uv.ask(
            *(
                question | {"requirements": texts, "with_dependencies": False}
                for question in questions
            )
        )

    def _list_starts(self) -> Iterator[Solution]:
        """Yield the machine's choice for each Python, first those where the pins have wheels."""
        try:
            usual: Solution | None = self._choose(None)
        except Clash:
            usual = None
            if not self._choose_for_other_pythons(None):
                raise
        if usual:
            is_there = self.machine.get_venv_state(usual.stack.venv or "")["state"] == "venv"
            if is_there or self._count_builds([usual]) == [0]:
                yield usual
                yield from self._sort_by_wheels(self._choose_for_other_pythons(usual))
                return
        yield from self._sort_by_wheels(
            [*filter(None, [usual]), *self._choose_for_other_pythons(usual)]
        )

    def _choose_for_other_pythons(self, usual: Solution | None) -> list[Solution]:
        if self.request.python:
            return []
        starts = []
        for python in pythons.list_obtainable(self.request, self.machine, self.index):
            if (
                python != (usual and usual.stack.python)
                and requirement_pins.admits_python(self.declared, python)
                and requirement_pins.keeps_torch_lines(self.declared, python, self.machine)
            ):
                try:
                    starts.append(self._choose(python))
                except Clash:
                    continue
        return starts

    def _sort_by_wheels(self, starts: list[Solution]) -> list[Solution]:
        counts = self._count_builds(starts) if len(starts) > 1 else [0] * len(starts)
        return [starts[place] for place in sorted(range(len(starts)), key=counts.__getitem__)]

    def _count_builds(self, starts: list[Solution]) -> list[float]:
        """Count, for each one's Python, the lines that are held to a version without a wheel."""
        lines = self.list_lines(starts[0].inputs)
        if self.as_of:
            lines.append(Line("numpy", "torch", "numpy"))
        else:
            lines = list(filter(specs.has_ceiling, lines))
        if not lines:
            return [0] * len(starts)
        answers = self.ask_about_wheels(lines, [str(start.stack.python) for start in starts])
        if (
            first := clash.from_conflict(answers[0]["conflict"], lines)
        ).is_absence and not self.as_of:
            raise first
        counts = [
            math.inf if answer["conflict"] else len(answer["builds"] + answer["undated"])
            for answer in answers
        ]
        # A torch of another day weighs more than every other package.
        is_late = (self.as_of and not torches.was_out(start, self.as_of) for start in starts)
        return [
            count + len(lines) * 2 if late else count
            for count, late in zip(counts, is_late, strict=True)
        ]

    def _choose(self, python: str | None) -> Solution:
        try:
            constraints = gather_constraints(
                self.request, self.machine, False, self.declared, python
            )
            return solver.choose_stack(self.request, constraints, self.machine, self.index)
        except Problem as problem:
            if problem.code in listing.NO_ANSWER:
                raise
            lines = [*self.declared.lines, *self.declared.constraints]
            own = [line for line in lines if line.name in MATCHED_SET and line.is_from_index]
            raise Clash([*own, *self.declared.pythons], problem=problem) from None

    def _solve_from(self, start: Solution) -> Outcome:
        """Try ever more builds of torch. One that a package cannot use is the last resort."""
        clashes: list[Clash] = []
        fallback = None
        for tier in torches.list_tiers(start, self.as_of, self.near):
            try:
                outcome = self._solve_among(start, tier)
            except Clash as found:
                clashes.append(found)
                continue
            if not outcome.unsuited:
                return outcome
            fallback = fallback or outcome
        if fallback:
            return fallback
        raise clashes[-1]

    def _solve_among(self, start: Solution, builds: list[Build]) -> Outcome:
        clashes: list[Clash] = []
        while builds and sum(not found.problem for found in clashes) < _MAX_EXACT_CLASHES:
            try:
                chosen, limits, unsuited = self._choose_builds(start, builds)
            except Clash as found:
                clashes.append(found)
                break
            try:
                outcome = self._resolve_exactly(self._settle(start, chosen), limits)
                return replace(outcome, unsuited=unsuited)
            except Clash as found:
                clashes.append(found)
                builds = [build for build in builds if build not in chosen.builds]
        raise next((found for found in clashes if not found.problem), clashes[0])

    def _choose_builds(
        self, start: Solution, builds: list[Build]
    ) -> "tuple[_Chosen, tuple[str, ...], tuple[str, ...]]":
        """Return the builds of one release, the limits that they put on others, and what misses."""
        platform = self.machine.system.platform
        chosen = self._resolve_openly(start, builds, ())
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
                return self._resolve_openly(start, group, limits), limits, ()
            except Clash:
                continue
        return chosen, (), tuple(torches.list_unsuited(chosen.builds[0], chosen.versions, platform))

    def _resolve_openly(
        self, start: Solution, builds: list[Build], limits: tuple[str, ...]
    ) -> "_Chosen":
        """Let uv take any of these releases. torch comes last, so that it gives way."""
        python = str(start.stack.python)
        sets = [build.list_packages(python) for build in builds]
        if start.choice and builds == [start.choice.build]:
            sets = [sets[0] | start.stack.packages]
        question = self._build_full_question(start, ["torch"], limits)
        [answer] = self.uv.ask(
            question | {"given": torches.describe(sets, self.machine.system.platform)}
        )
        self._require_solved(answer, start, torches.format_span(builds))
        release = answer["versions"].get("torch")
        same = [build for build in builds if torch.strip_variant(build.torch) == release]
        return _Chosen(same or builds, answer["versions"])

    def _settle(self, start: Solution, chosen: "_Chosen") -> Solution:
        """Have the solver choose among those builds, with each companion that a package needs."""
        assert start.choice is not None
        names = start.constraints.packages
        needed = [name for name in MATCHED_SET if name in chosen.versions]
        is_same = torches.identify(start.choice.build) in map(torches.identify, chosen.builds)
        if is_same and set(needed) <= set(start.stack.packages):
            return start
        if names or is_same:
            names = tuple(name for name in MATCHED_SET if name in (*start.stack.packages, *needed))
        constraints = replace(
            start.inputs.pin("python", start.inputs.python or start.stack.python, "the solver"),
            allowed_builds=frozenset(map(torches.identify, chosen.builds)),
            packages=names,
        )
        try:
            return solver.choose_stack(self.request, constraints, self.machine, self.index)
        except Problem as problem:
            if problem.code in listing.NO_ANSWER:
                raise
            raise Clash([], problem=problem) from None

    def _resolve_exactly(self, solution: Solution, limits: tuple[str, ...]) -> Outcome:
        """Resolve with this very build of torch if its metadata can be had, and else without."""
        stack = solution.stack
        plain = [
            f"{name}=={torch.strip_variant(version)}" for name, version in stack.packages.items()
        ]
        base = self._build_full_question(solution, solution.extras, limits)
        described = torches.describe([stack.packages], self.machine.system.platform)
        question = base | {"requirements": [*base["requirements"], *plain], "given": described}
        if exact := self._build_exact_question(solution, base, described):
            if self.uv.ask(exact)[0]["conflict"]:
                exact = self.uv.tie_triton(exact)
            [answer] = self.uv.ask(exact)
            # A nightly may need more that only its own index has.
            if (
                not answer["conflict"]
                or clash.from_conflict(answer["conflict"], self.declared.lines).lines
            ):
                self._require_solved(answer, solution, stack.packages["torch"])
                return Outcome(solution, exact, answer, is_exact=True)
        [answer] = self.uv.ask(question)
        self._require_solved(answer, solution, stack.packages["torch"])
        return Outcome(solution, question, answer, is_exact=False)

    def _build_exact_question(
        self, solution: Solution, base: Question, described: Mapping[str, list[str]]
    ) -> Question | None:
        stack, index = solution.stack, self.index
        pins = [f"{name}=={version}" for name, version in stack.packages.items()]
        with_pins = base | {"requirements": [*base["requirements"], *pins]}
        if solution.choice and solution.choice.is_kept and stack.venv and self.reads_venv:
            own = self.uv.read_requirements(stack.venv, list(stack.packages))
            given = {
                pin: own.get(name, described[torch.strip_variant(pin)])
                for name, pin in zip(stack.packages, pins, strict=True)
            }
            return with_pins | {"given": given}
        if solution.constraints.wheel_files.keys() & set(MATCHED_SET):
            return None
        if not stack.index_url:
            return with_pins
        is_mirror = bool(solution.constraints.torch_mirror)
        if index and index.has_metadata(stack.index_url, stack.packages["torch"], is_mirror):
            return base | {"torch_index": stack.index_url, "from_torch_index": pins}
        return None

    def _build_question(self, python: str) -> Question:
        return build_question(python, self.machine.system, self.declared, self.as_of)

    def _build_full_question(
        self, solution: Solution, more: list[str], limits: tuple[str, ...]
    ) -> Question:
        lines, corrections = self.list_lines(solution.inputs), packages.load_corrections()
        held = {line.name for line in lines if specs.has_ceiling(line)}
        unheld = {line.name for line in lines} - held
        floors = [name + floor for name, floor in corrections.floors.items() if name in unheld]
        own = [
            line
            for line in self.declared.constraints
            if line.is_from_index and line.name not in MATCHED_SET
        ]
        elsewhere = {line.name for line in self.declared.lines if not line.is_from_index}
        excluded = {*filter(None, elsewhere), *self.deferred, *solution.inputs.wheel_files}
        installed = self.machine.get_venv_state(solution.stack.venv or "").get("packages", {})
        return self._build_question(str(solution.stack.python)) | {
            "requirements": [*(extra_packages.strip_hashes(line.text) for line in lines), *more],
            "constraints": [
                *(extra_packages.strip_hashes(line.text) for line in own),
                *([] if self.as_of else floors),
                *limits,
            ],
            "excluded": sorted(excluded - set(MATCHED_SET)),
            # Their source archives pin no torch, so uv would take one to keep a newer torch.
            "only_binary": [
                name
                for name in corrections.built_for_pypi_torch
                if name not in held and name not in self.declared.no_binary
            ],
            "preferred": {
                name: version
                for name, version in (installed | self.declared.locked).items()
                if name not in MATCHED_SET
            },
        }

    def _require_solved(self, answer: Answer, solution: Solution, span: str) -> None:
        if not answer["conflict"]:
            return
        lines = [*self.list_lines(solution.inputs), *self.declared.constraints]
        found = clash.from_conflict(answer["conflict"], lines, span)
        if "torch" in found.reason and not found.is_absence:
            own = (line for line in self.declared.lines if line.name in MATCHED_SET)
            found.lines += [line for line in own if line.is_from_index and specs.has_ceiling(line)]
        if found.is_about_python:
            found.lines += self.declared.pythons
        raise found


@dataclass(frozen=True)
class _Chosen:
    builds: list[Build]
    versions: dict[str, str]
