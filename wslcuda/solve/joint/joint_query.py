"""A joint query is one set of lines on one machine, and words the questions to uv about it."""

from dataclasses import dataclass

from wslcuda.catalog import packages
from wslcuda.index import LazyIndex, listing
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import solver
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.joint.lines import list_published_versions
from wslcuda.solve.joint.uv import Clash, Uv, build_question
from wslcuda.solve.pins import locked
from wslcuda.solve.pins.gather import gather_constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers.resolver import Answer, Question


@dataclass(frozen=True)
class JointQuery:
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
    undated: tuple[str, ...] = ()
    """The packages that have to be newer than the date."""
    unconfirmed: tuple[str, ...] = ()
    """The packages that were inferred from a module, and have no wheel with it."""

    def list_lines(self, constraints: Constraints) -> list[Line]:
        """List the lines that uv is asked about."""
        taken = set(constraints.additions)
        skipped = {*self.deferred, *constraints.wheel_files}
        lines = (line for line in self.declared.lines if line.text in taken)
        return [line for line in lines if line.is_from_index and line.name not in skipped]

    def ask_about_wheels(self, lines: list[Line], versions: list[str]) -> list[Answer]:
        """Ask which of the lines have no wheel, for each of these Pythons."""
        texts = [extra_packages.strip_hashes(line.text) for line in lines]
        names = {line.name for line in lines}
        questions = (self._build_question(python) for python in versions)
        return self.uv.ask(
            *(
                question
                | {
                    "requirements": texts,
                    "with_dependencies": False,
                    "tied": {name: url for name, url in question["tied"].items() if name in names},
                }
                for question in questions
            )
        )

    def choose(self, python: str | None) -> Solution:
        """Return the machine's own choice of torch, for that Python or for its usual one."""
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

    def build_full_question(
        self, solution: Solution, more: list[str], limits: tuple[str, ...]
    ) -> Question:
        lines, corrections = self.list_lines(solution.inputs), packages.load_corrections()
        held = {line.name for line in lines if specs.has_ceiling(line)}
        held |= {line.name for line in self.declared.constraints if line.is_locked}
        unheld = {line.name for line in lines} - held
        floors = [name + floor for name, floor in corrections.floors.items() if name in unheld]
        ceilings = [
            f"{name}<={last}"
            for name, last in corrections.last_whole.items()
            if name in unheld
            and all(specs.is_met_by(line, {name: last}) for line in lines if line.name == name)
        ]
        own = [
            line
            for line in self.declared.constraints
            if line.is_from_index and line.name not in MATCHED_SET
        ]
        python, system = str(solution.stack.python), self.machine.system
        elsewhere = {
            line.name or line.provides
            for line in self.declared.lines
            if not line.is_from_index and specs.applies(line, python, system)
        }
        excluded = {*filter(None, elsewhere), *self.deferred, *solution.inputs.wheel_files}
        installed = list_published_versions(self.machine.get_venv_state(solution.stack.venv or ""))
        versions = locked.find_versions(self.declared, python, self.machine)
        return self._build_question(python) | {
            "requirements": [*(extra_packages.strip_hashes(line.text) for line in lines), *more],
            "constraints": [
                *(extra_packages.strip_hashes(line.text) for line in own),
                *([] if self.as_of else floors),
                *ceilings,
                *limits,
            ],
            "excluded": sorted(excluded - set(MATCHED_SET)),
            # Their source archives pin no torch, so uv would take one to keep a newer torch.
            "only_binary": self.declared.only_binary
            + [
                name
                for name in corrections.built_for_pypi_torch
                if name not in held and name not in self.declared.no_binary
            ]
            + [str(line.name) for line in lines if line.module],
            "preferred": {
                name: version
                for name, version in (installed | versions).items()
                if name not in MATCHED_SET
            },
        }

    def _build_question(self, python: str) -> Question:
        question = build_question(python, self.machine.system, self.declared, self.as_of)
        tied = {name: url for name, url in question["tied"].items() if name not in self.deferred}
        return question | {"tied": tied, "undated": [*question["undated"], *self.undated]}
