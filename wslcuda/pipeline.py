"""One host's way to a plan: observe, solve, rehearse, plan."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from wslcuda import launch
from wslcuda.hosts.link import Link
from wslcuda.index import LiveIndex
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.planner import driver, environment, interpreter, proof, space, system, variables
from wslcuda.planner.system import SystemWork
from wslcuda.results import Event, Step
from wslcuda.settings.request import Request
from wslcuda.solve import advice
from wslcuda.solve.solver import Solution
from wslcuda.target import Json, Problem, driver_state

Emit = Callable[[Event], None]
Indexes = Callable[[Request, Machine], LiveIndex | None]
# Unpacked, a torch wheel takes more than twice its size.
_UNPACKED = 2
# A dead network mount or a wedged GPU can hold the probe for ever.
_PROBE_S = 90


@dataclass(frozen=True)
class Plan:
    machine: Machine
    solution: Solution
    roles: dict[str, Json]
    steps: list[Step]
    warnings: list[str]
    module_python: str | None
    """Where there are steps."""


def is_for_another_user(request: Request, link: Link) -> bool:
    """Their home may be closed to us, so even looking takes root."""
    return request.user not in (None, link.greeting["user"]) and not link.greeting["is_root"]


def observe(request: Request, link: Link) -> Machine:
    python = request.python if request.python and "/" in request.python else None
    evidence = link.call(
        "probe.observe", _PROBE_S, user=request.user, venv=request.venv, python=python
    )
    return model.as_described(model.from_evidence(evidence), request)


def plan(
    request: Request, machine: Machine, link: Link, emit: Emit, indexes: Indexes = LiveIndex.serving
) -> Plan:
    rehearsed_driver = None
    if request.install_driver:
        machine = driver.with_cards(machine)
        wanted = driver.wanted(request, machine)
        with _rehearsing(machine, link, emit):
            rehearsed_driver = link.call("driver.rehearse", wanted=wanted)
        is_changing = bool(rehearsed_driver["choice"])
        machine = driver.with_driver(machine, rehearsed_driver["version"], is_changing)
    index = indexes(request, machine)
    solution = advice.solve(request, machine, index)
    draft = _Draft(machine, link, variables.by_role(solution, machine), list(solution.warnings))
    if not request.no_system:
        draft.add_system(request, emit)
    if rehearsed_driver:
        draft.add_driver(request, wanted, rehearsed_driver)
    if "torch" in draft.roles:
        draft.add_torch(not request.no_system or machine.has_nvcc(solution.series), index)
    space.require_room(machine.evidence["disks"], draft.needs)
    if "verify" in draft.roles:
        draft.steps += proof.steps(solution, machine, draft.roles["verify"], bool(draft.steps))
    if machine.record.damaged:
        draft.warnings.append(
            "The record of earlier runs cannot be read; up keeps it as record.json.damaged "
            "and starts anew."
        )
    steps = sorted(draft.steps, key=lambda step: variables.ROLES.index(step.role))
    python = _module_python(machine, link) if steps else None
    return Plan(machine, solution, draft.roles, steps, draft.warnings, python)


class _Draft:
    def __init__(
        self, machine: Machine, link: Link, roles: dict[str, Json], warnings: list[str]
    ) -> None:
        self.roles, self.warnings = roles, warnings
        self.steps: list[Step] = []
        self.needs: list[tuple[str, int]] = []
        self._machine, self._link = machine, link
        self._installed: dict[str, str] = machine.evidence["dpkg"]["installed"]
        self._repository_url = ""

    def add_system(self, request: Request, emit: Emit) -> None:
        work = system.survey(self.roles, self._machine.evidence)
        if work.conflicts["packages"] or work.needs_rehearsal:
            with _rehearsing(self._machine, self._link, emit):
                work = self._rehearsed(work, request)
        self.steps += system.steps(work)
        self.warnings += system.warnings(work)
        self.needs += work.disk_needs
        self._installed, self._repository_url = work.installed_afterwards, work.repository["url"]
        self.roles["purge"]["approved"] = work.removals
        self.roles["cuda_toolkit"]["selection"] = work.selection

    def add_driver(self, request: Request, wanted: Json, rehearsed: Json) -> None:
        self.steps += driver.steps(rehearsed, request, self._machine, self._repository_url)
        if choice := rehearsed["choice"]:
            exact = {"oldest": choice["branch"], "newest": choice["branch"]}
            self.roles["driver"] = wanted | exact | {"approved": choice["removals"]}
            self.needs += [("/var/cache", choice["download_bytes"]), ("/usr", choice["disk_bytes"])]
        elif driver_state.is_reboot_due(self._machine.evidence):
            self.warnings.append(driver.REBOOT_DUE)

    def add_torch(self, has_nvcc: bool, index: LiveIndex | None) -> None:
        torch, machine = self.roles["torch"], self._machine
        drift = environment.drift(torch, machine, has_nvcc, self._installed)
        self.steps += environment.steps(torch, machine, drift)
        if drift.create or drift.packages or drift.extras:
            self._prepare_downloads(torch, index, "torch" in drift.packages)

    def _rehearsed(self, work: SystemWork, request: Request) -> SystemWork:
        try:
            if packages := work.conflicts["packages"]:
                wsl = bool(self._machine.system.wsl)
                work = replace(
                    work, removals=self._link.call("purge.removals", packages=packages, wsl=wsl)
                )
            if not work.needs_rehearsal:
                return work
            rehearsal = self._link.call(
                "rehearsal.rehearse",
                series=work.series,
                wanted_repository=work.repository,
                stale_sources=work.conflicts["sources"],
                removals=work.removals,
                build_deps=work.missing_build_deps,
            )
            return replace(work, rehearsal=rehearsal)
        except Problem as problem:
            problem.hint = problem.hint or advice.after_apt_refused(
                problem.code, work.series, request, self._machine
            )
            raise

    def _prepare_downloads(
        self, torch: Json, index: LiveIndex | None, replaces_torch: bool
    ) -> None:
        """Refuse now if the environment cannot be filled."""
        from uv import find_uv_bin

        machine = self._machine
        environment.require_owned(torch, machine)
        if self._link.is_local:
            with contextlib.suppress(FileNotFoundError):
                torch["uv"] = find_uv_bin()
        if index is None:
            return
        self._link.call(
            "downloads.require_reachable",
            wanted={"uv": None, **torch, "path": torch["venv"]},
            user=machine.owner.name,
            python_to_download=environment.python_to_download(torch, machine),
        )
        if replaces_torch and torch["index_url"]:
            listed = index.wheels(torch["index_url"], "torch")
            wheels = [each for each in listed if each.version == torch["packages"]["torch"]]
            is_known = torch["venv"] in machine.evidence["disks"]
            place = torch["venv"] if is_known else machine.owner.home
            self.needs += [(place, _UNPACKED * index.size(wheel)) for wheel in wheels[:1]]


@contextlib.contextmanager
def _rehearsing(machine: Machine, link: Link, emit: Emit) -> Iterator[None]:
    if machine.evidence["dpkg"]["interrupted"]:
        hint = "Try: sudo dpkg --configure -a"
        raise Problem(
            "dpkg-interrupted", "dpkg is busy, or an earlier install was cut short", hint=hint
        )
    emit(Event("started", "rehearse", host=link.name))
    try:
        yield
    except Problem:
        emit(Event("failed", "rehearse", host=link.name))
        raise
    emit(Event("finished", "rehearse", host=link.name))


def _module_python(machine: Machine, link: Link) -> str:
    own = (link.greeting["python"], link.greeting["version"])
    return interpreter.choose(
        own, machine, launch.core_version(), sys.executable if link.is_local else None
    )
