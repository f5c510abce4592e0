"""Solve a request that names further packages: the way in for `up`, `plan`, `pick` and `lock`."""

import base64
import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex
from wslcuda.inputs import reader
from wslcuda.machine.model import Machine
from wslcuda.resolve import idle, lines
from wslcuda.settings.request import Request
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.declared import Declared
from wslcuda.solve.solver import Solution
from wslcuda.solve.stack import solve_stack
from wslcuda.target import Problem
from wslcuda.target.state import project_files

if TYPE_CHECKING:
    from wslcuda.resolve.moves import Solved
    from wslcuda.resolve.task import Task
    from wslcuda.resolve.uv import Uv

OpenUv = Callable[[], "contextlib.AbstractContextManager[Uv]"]
_NO_RESOLVER = ("uv-unavailable", "resolver-failed")
_NO_NETWORK = ("mirror-unreachable", "corporate-tls-proxy", "proxy-failed")


def build_reader(request: Request, link: Link) -> reader.Reader | None:
    """Return what reads PATH, where that is on another host or in another user's home."""
    user = request.user
    if not request.path or link.is_replay or (link.is_local and not user):
        return None

    def read(path: str) -> bytes:
        encoded = link.call(
            project_files.read_for, path=path, user=user, most_bytes=reader.MAX_BYTES
        )
        return base64.b64decode(encoded)

    return reader.HostReader(
        read, lambda path: link.call(project_files.list_folder_for, path=path, user=user)
    )


def solve(
    request: Request,
    machine: Machine,
    declared: Declared,
    constraints: Constraints,
    index: LazyIndex | None,
    open_uv: OpenUv,
) -> Solution:
    """Return the stack with all of its packages. `constraints` serve where uv cannot be asked."""
    if found := idle.find_solution(request, machine, declared):
        return describe(found, machine)
    from wslcuda.resolve.task import Task

    # A project that has been installed as of some day keeps to it when its files change.
    earlier = machine.get_venv_state(machine.resolve_in_home(request.venv or "/")).get("resolution")
    usual = earlier["as_of"] if earlier and request.path else declared.last_commit
    as_of = None if request.as_of == "none" else request.as_of or usual
    try:
        with open_uv() as uv:
            task = Task(
                request,
                machine,
                index,
                uv,
                _drop_pypi(declared, uv),
                as_of,
                reads_venv=not request.from_,
            )
            solution = _solve_jointly(task, idle.hash_declared(declared))
    except Problem as problem:
        may_guess = request.offline or request.from_ or request.wheel or request.verb == "pick"
        is_about_pypi = problem.code in _NO_NETWORK and problem.message.startswith("PyPI")
        if not (problem.code in _NO_RESOLVER or (is_about_pypi and may_guess)):
            raise
        why = "; ".join([problem.message, *problem.evidence[:2]]).rstrip(".")
        constraints = constraints.add_warning(f"The further packages were not resolved: {why}.")
        solution = None
    return describe(solution or solve_stack(request, constraints, machine, index), machine)


def describe(solution: Solution, machine: Machine) -> Solution:
    """Add the files and the names to the stack, and warn of what a conda file has beside them."""
    request, declared = solution.request, solution.inputs.declared
    requested = lines.list_requested(solution, machine)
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
            f"PyPI lacks these, so they are left out: {names}. To have them, try: {command}"
        )
    if request.conda:
        warnings += [
            f"{index.source}: with --conda, this index is not used." for index in declared.indexes
        ]
    return replace(solution, stack=stack, warnings=warnings)


def _solve_jointly(task: "Task", key: str) -> Solution | None:
    """Return the solution, or None if the machine rules out every torch whatever the lines."""
    from wslcuda.resolve import addons, refusal, report
    from wslcuda.resolve.clash import Clash

    def solve_lines(task: "Task") -> Solution:
        return report.build_solution(task, *_solve_lines(task), key)

    request = task.request
    try:
        return addons.serve(task, solve_lines(task), solve_lines)
    except Clash as found:
        if task.as_of and not request.as_of and not found.problem:
            with contextlib.suppress(Clash):
                undated = replace(task, as_of=None)
                solution = addons.serve(undated, solve_lines(undated), solve_lines)
                warning = f"As of {task.as_of}, the project has no solution, so no date holds."
                return replace(solution, warnings=[*solution.warnings, warning])
        # A project's series follows its files, and not what they once asked for.
        is_installed = (
            task.machine.get_venv_state(task.machine.resolve_in_home(request.venv or "/"))["state"]
            == "venv"
        )
        if (
            request.path
            and is_installed
            and not request.cuda
            and (solved := refusal.solve_in_other_series(task))
        ):
            return addons.serve(task, report.build_solution(task, *solved, key), solve_lines)
        if problem := refusal.build_problem(task, found):
            raise problem from None
        return None


def _solve_lines(task: "Task") -> "Solved":
    from wslcuda.resolve import addons, moves
    from wslcuda.resolve.clash import Clash

    needed = lines.Moves(deferred=addons.list_absent(task.declared))
    try:
        return moves.solve(task, needed)
    except Clash:
        if not task.request.relax:
            raise
    return moves.relax(task, needed)


def _drop_pypi(declared: Declared, uv: "Uv") -> Declared:
    """Leave out an index that is PyPI itself, as pipenv writes it, or the user's own mirror."""
    if not declared.indexes:
        return declared
    usual = {uv.find_default_index(), uv.options["pypi_mirror"]}
    by_url = {index.url.rstrip("/"): index for index in reversed(declared.indexes)}
    indexes = [
        index for url, index in reversed(by_url.items()) if index.is_flat or url not in usual
    ]
    return msgspec.structs.replace(declared, indexes=indexes)
