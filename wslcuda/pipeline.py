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
from wslcuda.planner import (
    driver,
    environment,
    interpreter,
    locked,
    proof,
    space,
    system,
    variables,
)
from wslcuda.planner.system import SystemWork
from wslcuda.results import Event, Stack, Step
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
_LOGIN_NOT_STORED = (
    "The CUDA mirror's login is not stored. For your own apt update to read that source, put it "
    "in /etc/apt/auth.conf.d."
)


@dataclass(frozen=True)
class Work:
    """What one run of the playbook would do on a host."""

    request: Request
    machine: Machine
    stack: Stack | None
    roles: dict[str, Json]
    steps: list[Step]
    warnings: list[str]
    module_python: str | None
    """Where there are steps."""


@dataclass(frozen=True)
class Plan(Work):
    solution: Solution
    installed: dict[str, str]
    """The host's packages, as they will be."""


class Repair(Work):
    """apt can foresee nothing while dpkg is half way, so the real plan is made after this."""


class DpkgUnfinished(Exception):
    pass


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
) -> Work:
    try:
        return _plan(locked.steered(request, machine), machine, link, emit, indexes)
    except DpkgUnfinished:
        return repair(request, machine, link, None)
    except Problem as problem:
        if problem.code.startswith("lock-"):
            problem.hint = problem.hint or locked.RELOCK
        raise


def repair(request: Request, machine: Machine, link: Link, stack: Stack | None) -> Repair:
    dpkg, python = machine.evidence["dpkg"], module_python(machine, link)
    steps, warnings = system.repair_steps(dpkg), system.lock_warnings(dpkg)
    return Repair(request, machine, stack, {"dpkg_repair": {}}, steps, warnings, python)


def _plan(request: Request, machine: Machine, link: Link, emit: Emit, indexes: Indexes) -> Plan:
    rehearsed_driver = None
    if request.install_driver:
        machine = driver.with_cards(machine)
        wanted = driver.wanted(request, machine)
        with rehearsing(machine, link, emit):
            rehearsed_driver = link.call("driver.rehearse", wanted=wanted)
        is_changing = bool(rehearsed_driver["choice"])
        machine = driver.with_driver(machine, rehearsed_driver["version"], is_changing)
    index = indexes(request, machine)
    solution = locked.solve(request, machine, index)
    draft = _Draft(machine, link, solution)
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
    python = module_python(machine, link) if steps and not link.is_replay else None
    shown = (solution.stack, draft.roles, steps, draft.warnings)
    return Plan(solution.request, machine, *shown, python, solution, draft.installed)


class _Draft:
    def __init__(self, machine: Machine, link: Link, solution: Solution) -> None:
        self.roles, self.warnings = variables.by_role(solution, machine), list(solution.warnings)
        self.steps: list[Step] = []
        self.needs: list[tuple[str, int]] = []
        self._machine, self._link, self._solution = machine, link, solution
        self.installed: dict[str, str] = machine.evidence["dpkg"]["installed"]
        self._repository_url = ""

    def add_system(self, request: Request, emit: Emit) -> None:
        work = system.survey(self.roles, self._machine.evidence)
        if work.needs_apt and self._link.is_replay:
            work = system.estimated(work)
            self.warnings.append(
                "A snapshot has no apt to ask, so the real plan may name more packages."
            )
        elif work.needs_apt:
            with rehearsing(self._machine, self._link, emit):
                work = self._rehearsed(work, request)
        self.steps += system.steps(work)
        self.warnings += system.warnings(work)
        self.needs += work.disk_needs
        if work.needs_rehearsal and any(each[0] == request.cuda_mirror for each in request.logins):
            self.warnings.append(_LOGIN_NOT_STORED)
        self.installed, self._repository_url = work.installed_afterwards, work.repository["url"]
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
        drift = environment.drift(torch, machine, has_nvcc, self.installed)
        self.steps += environment.steps(torch, machine, drift)
        if drift.needs_uv and not self._link.is_replay:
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
                toolkit_versions=work.toolkit_versions,
                build_deps_versions=work.build_deps_versions,
            )
            complaints = rehearsal.pop("complaints")
            return replace(work, rehearsal=rehearsal, complaints=complaints)
        except Problem as problem:
            problem.hint = problem.hint or advice.after_apt_refused(
                problem.code, work.series, request, self._machine
            )
            held = self._machine.evidence["dpkg"].get("held")
            if held and problem.code in ("apt-cannot-install", "toolkit-not-installable"):
                problem.evidence.append(f"On hold: {', '.join(held)}.")
                problem.hint = "If a hold is the cause, release it with: sudo apt-mark unhold NAME"
            raise

    def _prepare_downloads(
        self, torch: Json, index: LiveIndex | None, replaces_torch: bool
    ) -> None:
        """Refuse now if the environment cannot be filled."""
        machine = self._machine
        environment.require_owned(torch, machine)
        wanted = for_uv(torch, self._solution, self._link)
        if index is None:
            return
        self._link.call(
            "downloads.require_reachable",
            wanted=wanted,
            user=machine.owner.name,
            python_to_download=environment.python_to_download(torch, machine),
        )
        present = machine.venv_state(torch["venv"]).get("packages", {})
        wheels = torch.get("wheels", {})
        if names := [name for name in wheels if present.get(name) != wheels[name]["version"]]:
            owner = machine.owner.name
            self._link.call("wheel_lock.require_obtainable", wanted=wanted, user=owner, names=names)
        if replaces_torch and torch["index_url"]:
            listed = index.wheels(torch["index_url"], "torch")
            files = [each for each in listed if each.version == torch["packages"]["torch"]]
            is_known = torch["venv"] in machine.evidence["disks"]
            place = torch["venv"] if is_known else machine.owner.home
            self.needs += [(place, _UNPACKED * index.size(wheel)) for wheel in files[:1]]


def for_uv(torch: Json, solution: Solution, link: Link) -> Json:
    """The torch role's variables, as the host's functions for uv take them."""
    from uv import find_uv_bin

    if link.is_local:
        with contextlib.suppress(FileNotFoundError):
            torch["uv"] = find_uv_bin()
    return {"uv": None, **torch, "path": torch["venv"], "python_version": solution.stack.python}


@contextlib.contextmanager
def rehearsing(machine: Machine, link: Link, emit: Emit) -> Iterator[None]:
    if machine.evidence["dpkg"]["interrupted"]:
        raise DpkgUnfinished
    emit(Event("started", "rehearse", host=link.name))
    try:
        yield
    except Problem:
        emit(Event("failed", "rehearse", host=link.name))
        raise
    emit(Event("finished", "rehearse", host=link.name))


def module_python(machine: Machine, link: Link) -> str:
    own = (link.greeting["python"], link.greeting["version"])
    return interpreter.choose(
        own, machine, launch.core_version(), sys.executable if link.is_local else None
    )
