"""Solve a request that names further packages: the way in for `up`, `plan`, `pick` and `lock`."""

import base64
import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex
from wslcuda.inputs import holding, reader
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


class _HostReader(reader.Reader):
    """This reads on another host, or in another user's home."""

    def __init__(self, link: Link, user: str | None) -> None:
        self._link, self._user = link, user

    def read_bytes(self, path: str, was_typed: bool) -> bytes:
        encoded = self._link.call(
            project_files.read_for, path=path, user=self._user, most_bytes=reader.get_limit(path)
        )
        return base64.b64decode(encoded)

    def list_folder(self, path: str) -> project_files.Listing:
        return self._link.call(project_files.list_folder_for, path=path, user=self._user)

    def find_projects(self, folder: str, patterns: list[str]) -> list[str]:
        return self._link.call(
            project_files.find_projects_for, folder=folder, patterns=patterns, user=self._user
        )


def build_reader(request: Request, link: Link) -> reader.Reader | None:
    """Return what reads PATH, where that is on another host or in another user's home."""
    if not request.path or link.is_replay or (link.is_local and not request.user):
        return None
    return _HostReader(link, request.user)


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
    from wslcuda.resolve import consent
    from wslcuda.resolve.task import Task

    # A project that has been installed as of some day keeps to it when its files change.
    earlier = machine.get_venv_state(machine.resolve_in_home(request.venv or "/")).get("resolution")
    usual = earlier["as_of"] if earlier and request.path else declared.last_commit
    as_of = None if request.as_of == "none" else request.as_of or declared.exclude_newer or usual
    try:
        with open_uv() as uv:
            task = Task(
                request,
                machine,
                index,
                uv,
                consent.settle(declared, request, machine, uv),
                as_of,
                reads_venv=not request.from_,
            )
            solution = _solve_jointly(task, idle.hash_declared(declared))
    except Problem as problem:
        may_guess = request.offline or request.from_ or request.wheel or request.verb == "pick"
        is_about_pypi = problem.code in _NO_NETWORK and problem.message.startswith("PyPI")
        # Only the resolver holds an install to a lock.
        is_needed = declared.lock and request.verb == "up"
        if is_needed or not (problem.code in _NO_RESOLVER or (is_about_pypi and may_guess)):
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
            f"These are not known on PyPI, and are left out: {names}. To have them, try: {command}"
        )
    return replace(solution, stack=stack, warnings=warnings)


def _solve_jointly(task: "Task", key: str) -> Solution | None:
    """Return the solution, or None if the machine rules out every torch whatever the lines."""
    from wslcuda.resolve import addons, refusal, report
    from wslcuda.resolve.clash import Clash

    def solve_lines(task: "Task") -> Solution:
        return report.build_solution(task, *_solve_lines(task), key)

    request = task.request
    if task.declared.lock:
        # As in uv: the lock holds whole where it can, and else each version that can stay does.
        held = replace(task, declared=holding.hold(task.declared, task.machine))
        held = replace(held, request=replace(request, relax=False))
        with contextlib.suppress(Clash):
            solution = addons.serve(held, solve_lines(held), solve_lines)
            return replace(solution, request=replace(solution.request, relax=request.relax))
        task = replace(
            task, near=holding.find_versions(task.declared, "3.12", task.machine).get("torch")
        )
    try:
        return addons.serve(task, solve_lines(task), solve_lines)
    except Clash as found:
        if task.as_of and not (request.as_of or task.declared.exclude_newer or found.problem):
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
    from wslcuda.resolve import moves
    from wslcuda.resolve.clash import Clash

    needed = moves.list_first(task)
    try:
        return moves.solve(task, needed)
    except Clash:
        if not task.request.relax:
            raise
    return moves.relax(task, needed)
