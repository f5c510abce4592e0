"""Change a project's lines in memory, and say which are left. Its files are never edited."""

from dataclasses import dataclass, field, replace

import msgspec

from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.machine.model import Machine
from wslcuda.solve.solver import Solution
from wslcuda.target.envs.states import VenvState


@dataclass(frozen=True)
class Moves:
    relaxed: dict[str, str] = field(default_factory=dict)
    """Why each package's pin, or Python's, is lifted."""
    left_out: tuple[str, ...] = ()
    """The conda packages that PyPI turns out to lack."""
    deferred: tuple[str, ...] = ()

    def apply(self, declared: Declared) -> Declared:
        def move(lines: list[Line]) -> list[Line]:
            kept = (line for line in lines if line.name not in self.left_out)
            return [
                specs.loosen(line)
                if line.is_from_index and line.name in self.relaxed and not line.is_locked
                else line
                for line in kept
            ]

        left_out = [line for line in declared.lines if line.name in self.left_out]
        return msgspec.structs.replace(
            declared,
            lines=move(declared.lines),
            constraints=move(declared.constraints),
            pythons=[
                line for line in declared.pythons if line.is_locked or "python" not in self.relaxed
            ],
            only_in_conda=[*declared.only_in_conda, *left_out],
        )

    def relax(self, reasons: dict[str, str]) -> "Moves":
        return replace(self, relaxed=reasons | self.relaxed)

    def restore(self, name: str) -> "Moves":
        return replace(self, relaxed={key: why for key, why in self.relaxed.items() if key != name})


def list_requested(solution: Solution, machine: Machine) -> list[str]:
    """List the further packages that are named for this host and Python."""
    taken, python = set(solution.inputs.additions), solution.stack.python or "3.12"
    lines = (line for line in solution.inputs.declared.lines if line.text in taken)
    names = (
        line.name for line in lines if line.name and specs.applies(line, python, machine.system)
    )
    return list(dict.fromkeys(names))


def list_published_versions(
    state: VenvState, versions: dict[str, str] | None = None
) -> dict[str, str]:
    """Return these versions, or the installed ones, less the labels of the add-ons' builds."""
    noted = state.get("addons", {})
    return {
        name: version.partition("+")[0] if name in noted else version
        for name, version in (state.get("packages", {}) if versions is None else versions).items()
    }


def describe(solution: Solution, machine: Machine) -> Solution:
    """Add the files and the names to the stack, and warn of what a conda file has beside them."""
    request, declared = solution.request, solution.inputs.declared
    requested = list_requested(solution, machine)
    resolved = solution.stack.resolved
    if request.lock and requested:
        resolved = {name: wheel.version for name, wheel in request.lock.wheels.items()}
    stack = msgspec.structs.replace(
        solution.stack, files=declared.files, requested=requested, resolved=resolved
    )
    warnings = list(solution.warnings)
    if declared.only_in_conda and not request.conda:
        names = ", ".join(str(line.conda) for line in declared.only_in_conda)
        dropped = dict.fromkeys(
            ("venv", "from_", "rootless", "os", "distro", "arch", "format", "offline")
        )
        command = request.format_command(verb="up", conda="project", **dropped)
        warnings.append(
            f"These are not known on PyPI, and are left out: {names}. To have them, try: {command}"
        )
    return replace(solution, stack=stack, warnings=warnings)
