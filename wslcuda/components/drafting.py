"""Gather one host's steps, role by role, asking the host where only it can know.

A role that few requests have imports its code itself, so that an idle `up` does not.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from wslcuda.components import disk_space, environment, system, variables
from wslcuda.components.system import SystemWork
from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Step
from wslcuda.settings.request import Request
from wslcuda.solve import advice
from wslcuda.solve.solver import Solution
from wslcuda.target import Json, Problem
from wslcuda.target.base import windows
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import extra_packages, preflight, toolkit_users, wheel_lock
from wslcuda.target.installers import index_config
from wslcuda.target.net import network
from wslcuda.target.nvidia import apt_simulation, driver_state, purge

# Unpacked, a torch wheel takes more than twice its size.
_UNPACKED = 2
_SMALL_WHEEL_BYTES = 50 << 20
_LOGIN_NOT_STORED = (
    "The CUDA mirror's login is not stored. For your own apt update to read that source, put it "
    "in /etc/apt/auth.conf.d."
)


class DpkgUnfinished(Exception):
    pass


class Draft:
    def __init__(self, machine: Machine, link: Link, solution: Solution) -> None:
        self.roles = variables.by_role(solution, machine)
        self.warnings = list(solution.warnings)
        self.steps: list[Step] = []
        self.needs: list[tuple[str, int]] = []
        self._machine, self._link, self._solution = machine, link, solution
        self.installed: dict[str, str] = machine.evidence["dpkg"]["installed"]
        self._repository_urls: list[str] = []
        self._bytes_in_own_folders = 0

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
        if purged := system.purged_toolkits(work):
            self.warnings += self._warn_of_users(purged)
        self.needs += work.disk_needs
        if work.needs_rehearsal and any(each[0] == request.cuda_mirror for each in request.logins):
            self.warnings.append(_LOGIN_NOT_STORED)
        self.installed = work.installed_afterwards
        self._repository_urls = [each["url"] for each in work.repositories]
        self.roles["purge"]["approved"] = work.removals
        if work.lenders:
            self.roles["cuda_repo"]["lenders"] = work.lenders
        selections = work.selections
        first = selections.pop(work.every_series[0], None)
        self.roles["cuda_toolkit"] |= {"selection": first, "extra_selections": selections}

    def _warn_of_users(self, toolkits: list[str]) -> list[str]:
        if self._link.is_replay:
            return []
        found = self._link.call(toolkit_users.observe)
        # The environment of this very run gets the new toolkit.
        uses = [each for each in found["uses"] if each["venv"] != self._solution.stack.venv]
        return system.warn_of_purged(toolkits, uses, found["unseen"])

    def add_cudnn(self, emit: Emit) -> None:
        from wslcuda.target.nvidia import cudnn

        wanted = self.roles["cudnn"]
        packages = cudnn.find_installed(self._machine.evidence, wanted)
        if not packages:
            with rehearsing(self._machine, self._link, emit):
                offer = self._link.call(cudnn.simulate, wanted=wanted)
            self.steps += system.cudnn_steps(offer, self.installed)
            self.needs += [("/var/cache", offer["download_bytes"]), ("/usr", offer["disk_bytes"])]
            packages = offer["packages"]
        if "verify" in self.roles:
            self.roles["verify"]["cudnn"] = parse_version(next(iter(packages)))[0]

    def add_driver(self, request: Request, wanted: Json, rehearsed: Json) -> None:
        from wslcuda.components import driver

        self.steps += driver.steps(rehearsed, request, self._machine, self._repository_urls)
        if choice := rehearsed["choice"]:
            exact = {"oldest": choice["branch"], "newest": choice["branch"]}
            self.roles["driver"] = wanted | exact | {"approved": choice["removals"]}
            self.needs += [("/var/cache", choice["download_bytes"]), ("/usr", choice["disk_bytes"])]
        elif driver_state.is_reboot_due(self._machine.evidence):
            self.warnings.append(driver.REBOOT_DUE)

    def add_places(self, index: LazyIndex | None) -> None:
        """Where torch goes: a venv, conda's environment, libtorch's folder."""
        if "torch" in self.roles:
            self._add_torch(index)
        if self._solution.conda:
            self._add_conda(self._solution.conda)
        if "libtorch" in self.roles:
            self._add_libtorch(self.roles["libtorch"])

    def require_room(self) -> None:
        """Refuse what does not fit on the disks, or on the Windows drive that holds WSL's."""
        disks = self._machine.evidence["disks"]
        disk_space.require_room(disks, self.needs)
        if self._machine.system.wsl and not self._link.is_replay:
            size = disk_space.count_in_distro(disks, self.needs) + self._bytes_in_own_folders
            drive = self._link.call(windows.find_drive) if size else None
            self.warnings += disk_space.judge_windows_drive(drive, size) if drive else []

    def _require_free(self, state: Json, size: int) -> None:
        disk_space.require_free(state, size)
        if not state["path"].startswith("/mnt/"):
            self._bytes_in_own_folders += size

    def _add_conda(self, work: Json) -> None:
        from wslcuda.components import places, replacements

        state, wanted = self._machine.evidence["conda"], self.roles["conda"]
        steps = places.conda_steps(wanted, state, work)
        if any(step.action == "add" for step in steps):
            self._take_own_mirror(wanted, state["path"], prefers_pip=True)
            steps += replacements.steps("conda", wanted, state, None)
            if state["packages"]:
                self.warnings.append(replacements.warn_of_unforeseen(state["path"]))
        self.steps += steps
        self._require_free(state, _UNPACKED * work["download_bytes"])

    def _add_libtorch(self, wanted: Json) -> None:
        from wslcuda.components import places
        from wslcuda.target.envs import libtorch

        state = self._machine.evidence["libtorch"]
        if libtorch.is_current(state, wanted["url"], wanted["refresh"]):
            self.steps += environment.link_steps("libtorch", state)
            return
        size = self._link.call(libtorch.fetch_size, url=wanted["url"])
        self.steps += places.libtorch_steps(wanted, state, size)
        self._require_free(state, size)

    def _add_torch(self, index: LazyIndex | None) -> None:
        torch, machine = self.roles["torch"], self._machine
        has_nvcc = "cuda_toolkit" in self.roles or machine.has_nvcc(torch["cuda"])
        drift = environment.drift(torch, machine, has_nvcc, self.installed)
        self.steps += environment.steps(torch, machine, drift)
        if not drift.needs_uv:
            return
        resolves_torch = False
        if not self._link.is_replay:
            self._take_own_mirror(torch, torch["venv"], torch["installer"] == "pip")
            resolves_torch = self._prepare_downloads(torch, index, "torch" in drift.packages)
        if machine.get_venv_state(torch["venv"]).get("packages"):
            may_ask = bool(index) and not self._link.is_replay
            self._add_replacements(torch, may_ask, resolves_torch, "torch" in drift.packages)

    def _add_replacements(
        self, torch: Json, may_ask: bool, resolves_torch: bool, replaces_torch: bool
    ) -> None:
        from wslcuda.components import replacements

        state, foreseen = self._machine.get_venv_state(torch["venv"]), None
        is_locked = bool(torch.get("wheels"))
        resolves_torch &= "torch" not in torch["files"]
        if may_ask and not is_locked:
            foreseen = self._link.call(
                preflight.predict_versions,
                wanted=for_uv(torch, self._solution, self._link),
                user=self._machine.owner.name,
                present=state["packages"],
                resolves_torch=resolves_torch,
            )
        self.steps += replacements.steps("torch", torch, state, foreseen)
        is_from_urls = any(
            "@" in it or not extra_packages.parse_name(it) for it in torch["additions"]
        )
        has_gaps = is_from_urls or torch["files"] or (replaces_torch and not resolves_torch)
        if not is_locked and (foreseen is None or has_gaps):
            self.warnings.append(replacements.warn_of_unforeseen(state["path"]))

    def _take_own_mirror(self, wanted: Json, path: str, prefers_pip: bool) -> None:
        if wanted["pypi_mirror"] or self._link.is_replay:
            return
        found = take_own_mirror(wanted, path, prefers_pip, self._link)
        role = "conda" if "prefix" in wanted else "torch"
        if found["mirror"]:
            url, source, *_ = found["mirror"]
            self.steps.append(Step(role, "use index", [url], f"in place of PyPI, as {source} says"))
        if wanted["additions"]:
            self.warnings += [
                f"{source} also names the index {url}, which is not searched: a package of that "
                "name would come from PyPI or its mirror. To use it, name it with --pypi-mirror."
                for url, source in found["extra"].items()
            ]

    def _rehearsed(self, work: SystemWork, request: Request) -> SystemWork:
        try:
            if packages := work.conflicts["packages"]:
                wsl = bool(self._machine.system.wsl)
                work = replace(
                    work,
                    removals=self._link.call(purge.simulate_removal, packages=packages, wsl=wsl),
                )
            if not work.needs_rehearsal:
                return work
            return self._rehearse_or_borrow(work, request)
        except Problem as problem:
            problem.hint = problem.hint or advice.suggest_after_apt_error(
                problem.code, work.every_series[0], self._solution, self._machine
            )
            held = self._machine.evidence["dpkg"].get("held")
            if held and problem.code in ("apt-cannot-install", "toolkit-not-installable"):
                problem.evidence.append(f"On hold: {', '.join(held)}.")
                problem.hint = "If a hold is the cause, release it with: sudo apt-mark unhold NAME"
            raise

    def _rehearse_or_borrow(self, work: SystemWork, request: Request) -> SystemWork:
        """Borrow a series that its own repository turns out to lack."""
        try:
            return self._rehearse(work)
        except Problem as lacking:
            for other in system.borrow(work, lacking, request.cuda_mirror, request.cuda_key):
                with contextlib.suppress(Problem):
                    return self._rehearse_or_borrow(other, request)
            raise

    def _rehearse(self, work: SystemWork) -> SystemWork:
        simulation = self._link.call(
            apt_simulation.simulate,
            every_series=work.every_series,
            repositories=work.repositories,
            installer=work.installer,
            stale_sources=work.conflicts["sources"],
            removals=work.removals,
            build_deps=work.missing_build_deps,
            toolkit_versions=work.toolkit_versions,
            build_deps_versions=work.build_deps_versions,
        )
        complaints = simulation.pop("complaints")
        return replace(work, rehearsal=simulation, complaints=complaints)

    def _prepare_downloads(
        self, torch: Json, index: LazyIndex | None, replaces_torch: bool
    ) -> bool:
        """Refuse now what cannot be filled, and tell whether a new torch's needs can be read."""
        machine = self._machine
        wanted = for_uv(torch, self._solution, self._link)
        if index is None:
            return False
        is_from_index = replaces_torch and torch["index_url"] and "torch" not in torch["files"]
        is_readable = self._weigh_torch(torch, index) if is_from_index else replaces_torch
        self._link.call(
            preflight.require_reachable,
            wanted=wanted,
            user=machine.owner.name,
            python_to_download=environment.python_to_download(torch, machine),
            resolves_torch=is_readable,
        )
        present = machine.get_venv_state(torch["venv"]).get("packages", {})
        wheels = torch.get("wheels", {})
        if names := [name for name in wheels if present.get(name) != wheels[name]["version"]]:
            owner = machine.owner.name
            self._link.call(wheel_lock.require_obtainable, wanted=wanted, user=owner, names=names)
        return is_readable

    def _weigh_torch(self, torch: Json, index: LazyIndex) -> bool:
        """Note the room that it needs, and tell whether its metadata comes without the wheel."""
        machine, listed = self._machine, index.list_wheels(torch["index_url"], "torch")
        wheel = next((each for each in listed if each.version == torch["packages"]["torch"]), None)
        if wheel is None:
            return False
        size = index.fetch_size(wheel)
        place = torch["venv"] if torch["venv"] in machine.evidence["disks"] else machine.owner.home
        self.needs.append((place, _UNPACKED * size))
        # These give a part of a file. Another mirror may send it whole.
        has_ranges = wheel.url.startswith("file:") or not self._solution.constraints.torch_mirror
        return wheel.has_metadata or has_ranges or 0 < size < _SMALL_WHEEL_BYTES


def take_own_mirror(wanted: Json, path: str, prefers_pip: bool, link: Link) -> Json:
    """Give a role the mirror that its owner has set up for uv or pip, and return what was found."""
    found: Json = link.call(
        index_config.observe, user=wanted["user"], venv=path, prefers_pip=prefers_pip
    )
    if found["mirror"]:
        wanted["pypi_mirror"], _, login, certificates = found["mirror"]
        link.network = network.Network.decode(link.network).add_mirror(login, certificates).encode()
    return found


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
