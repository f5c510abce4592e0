"""Change a project's lines in memory, and say which are left. Its files are never edited."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import msgspec

from wslcuda.catalog import modules, packages
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.machine.model import Machine
from wslcuda.results import Held, Inferred
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target.addons import folders
from wslcuda.target.base import layout
from wslcuda.target.envs.states import VenvState
from wslcuda.target.envs.venv_state import MATCHED_SET


@dataclass(frozen=True)
class Moves:
    relaxed: dict[str, str] = field(default_factory=dict)
    """Why each package's pin, or Python's, is lifted."""
    left_out: tuple[str, ...] = ()
    """The conda packages that PyPI turns out to lack, and the inferred ones that will not do."""
    deferred: tuple[str, ...] = ()
    undated: tuple[str, ...] = ()
    """The packages that are freed from the date."""

    def apply(self, declared: Declared) -> Declared:
        def move(lines: list[Line]) -> list[Line]:
            kept = (line for line in lines if line.name not in self.left_out or line.is_held)
            return [
                specs.loosen(line)
                if line.is_from_index
                and line.name in self.relaxed
                and not (line.is_locked or line.is_held or (line.is_typed and line.name in written))
                else line
                for line in kept
            ]

        # Where a file's pin and a typed one clash, the file's moves.
        written = {
            line.name
            for line in declared.lines
            if line.is_from_index and not line.is_typed and specs.has_ceiling(line)
        }

        gone = [line for line in declared.lines if line.name in self.left_out and not line.is_held]
        left_out = [line for line in gone if not line.is_inferred]
        unknown = {line.module: line.source for line in gone if line.module}
        return msgspec.structs.replace(
            declared,
            lines=move(declared.lines),
            constraints=move(declared.constraints),
            pythons=[
                line for line in declared.pythons if line.is_locked or "python" not in self.relaxed
            ],
            only_in_conda=[*declared.only_in_conda, *left_out],
            unknown_modules=declared.unknown_modules | unknown,
        )

    def relax(self, reasons: dict[str, str]) -> "Moves":
        return replace(self, relaxed=reasons | self.relaxed)

    def restore(self, name: str) -> "Moves":
        return replace(self, relaxed={key: why for key, why in self.relaxed.items() if key != name})


def hold(declared: Declared, bounds: Iterable[Held]) -> Declared:
    held = [Line(each.name + each.specifier, each.why, each.name, is_held=True) for each in bounds]
    return msgspec.structs.replace(declared, lines=[*declared.lines, *held])


def list_held(declared: Declared) -> list[Held]:
    lines = ((line, str(line.name)) for line in declared.lines if line.is_held)
    return [Held(name, line.text.removeprefix(name), line.source) for line, name in lines]


def drop_guesses(constraints: Constraints) -> Constraints:
    """Leave out the packages of modules. Without uv, no wheel has borne them out."""
    guesses = [line for line in constraints.declared.lines if line.module]
    declared = Moves(left_out=tuple(str(line.name) for line in guesses)).apply(constraints.declared)
    additions = (
        text for text in constraints.additions if text not in [each.text for each in guesses]
    )
    return replace(constraints, declared=declared, additions=tuple(additions))


def list_requested(solution: Solution, machine: Machine) -> list[str]:
    """List the further packages that are named for this host and Python."""
    taken, python = set(solution.inputs.additions), solution.stack.python or "3.12"
    lines = (line for line in solution.inputs.declared.lines if line.text in taken)
    lines = (line for line in lines if not (line.is_inferred or line.is_held))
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
    inferred = [
        Inferred(line.name or line.text, line.source.replace(", line ", ":"))
        for line in declared.lines
        if line.is_inferred and line.name not in MATCHED_SET
    ]
    stack = msgspec.structs.replace(
        solution.stack,
        files=declared.files,
        requested=requested,
        resolved=resolved,
        entries=declared.entries,
        folders=_list_folders(declared),
        inferred=inferred,
        held=list_held(declared),
    )
    warnings = [*solution.warnings, *_warn_of_unknown_modules(declared, resolved)]
    names = ", ".join(str(line.conda) for line in list_conda_lines(declared))
    if names and machine.system.os == "linux" and not request.conda:
        if request.verb == "pick" and request.format != "dockerfile":
            warnings.append(
                f"pip cannot install these, and wslcuda up takes them from conda-forge: {names}."
            )
    elif names and not request.conda:
        dropped = dict.fromkeys(
            ("venv", "from_", "rootless", "os", "distro", "arch", "format", "offline")
        )
        command = request.format_command(verb="up", conda="project", **dropped)
        warnings.append(
            f"These are not known on PyPI, and are left out: {names}. To have them, try: {command}"
        )
    return replace(solution, stack=stack, warnings=warnings)


def list_conda_lines(declared: Declared) -> list[Line]:
    """List what has to come from conda, beside a virtual environment."""
    replaced = packages.load_conda_names().for_builds if declared.only_in_conda else []
    return [line for line in declared.only_in_conda if line.conda and line.name not in replaced]


def _list_folders(declared: Declared) -> list[str]:
    paths = filter(None, (folders.parse_path(line.text) for line in declared.lines))
    start = declared.code["folder"] if declared.code else layout.make_absolute(".")
    found = (path for path in paths if not path.endswith((".whl", ".zip", ".tar.gz")))
    return [posixpath.relpath(re.sub("^/(?=[A-Za-z]:)", "", path), start) for path in found]


def _warn_of_unknown_modules(declared: Declared, resolved: dict[str, str]) -> list[str]:
    unknown = [
        f"{module} ({source})"
        for module, source in declared.unknown_modules.items()
        if not any(modules.holds(name, module) for name in resolved)
    ]
    if not unknown:
        return []
    return [
        f"No package is known for these modules, and none is guessed: {', '.join(unknown)}. "
        "Unless another package installs them, name their packages with --with."
    ]
