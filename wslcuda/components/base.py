"""Say what a component is given, and what it returns."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypedDict

from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Stack, Step
from wslcuda.settings.request import Request
from wslcuda.solve import needs
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.toolchain import store

if TYPE_CHECKING:
    from wslcuda.target.apt.apt_get import InstallSize
    from wslcuda.target.envs.venv_options import DownloadOptions
    from wslcuda.target.nvidia import driver

RoleVariables = Mapping[str, Mapping[str, object]]
"""This holds each role's variables, without the role's prefix. A component types its own."""

UNPACKED_RATIO = 2
"""Unpacked, a torch wheel or conda package takes more than this many times its size."""


class ChosenDriver(NamedTuple):
    wanted: "driver.Wanted"
    simulation: "driver.DriverPlan"


@dataclass(frozen=True)
class DesiredState:
    """This is what a host is to have: the solved stack, and the driver that it was solved for."""

    solution: Solution
    machine: Machine
    """The host, with the driver that it will have."""
    index: LazyIndex | None = None
    driver: ChosenDriver | None = None

    @property
    def request(self) -> Request:
        return self.solution.request

    @property
    def constraints(self) -> Constraints:
        return self.solution.constraints

    @property
    def stack(self) -> Stack:
        return self.solution.stack

    @property
    def will_have_nvcc(self) -> bool:
        return bool(self.stack.cuda_home) or self.machine.has_nvcc(self.stack.cuda)

    @property
    def installs_toolkit(self) -> bool:
        return self.constraints.rootless or not self.constraints.no_system

    @property
    def uses_apt_on_demand(self) -> bool:
        return needs.may_use_apt(self.solution, self.machine)

    @property
    def cuda_home_in_home(self) -> str | None:
        """The toolkit's folder, unless that is the system's."""
        in_home = store.get_toolkit_path(self.machine.owner.home, self.stack.cuda or "")
        return in_home if self.stack.cuda_home == in_home else None


class ExtraChecks(TypedDict, total=False):
    """These are the verify role's variables that only a plan can tell."""

    cudnn: int
    containers: list[str]


@dataclass(frozen=True)
class Expected:
    """This is how a component finds the host, once the components before it have run."""

    packages: dict[str, str]
    """The version of each of dpkg's packages."""
    repository_urls: Sequence[str] = ()
    checks: ExtraChecks = field(default_factory=ExtraChecks)
    has_changes: bool = False
    new_folders: Sequence[str] = ()
    """The toolkits, compilers and headers that are unpacked anew."""

    def list_whole_folders(self, machine: Machine) -> list[str]:
        whole = [folder["path"] for folder in machine.toolchains if folder["is_whole"]]
        return [*whole, *self.new_folders]


class Download(NamedTuple):
    """This is something that a plan fetches. uv finds the dependencies of wheels as it installs."""

    kind: Literal["deb", "key", "installer", "wheel", "python", "conda", "zip", "tar"]
    name: str
    version: str | None = None
    source: str | None = None
    """Its URL, or its index's. None leaves that to the package manager's own sources."""


class DiskNeed(NamedTuple):
    path: str
    size: int
    free_bytes: int | None = None
    """The room at `path`, where that is not among the probe's disks."""
    download: int = 0
    """The bytes that are fetched for it."""
    is_cached: bool = False
    """Whether it goes through uv's cache."""


@dataclass(frozen=True)
class Change:
    """This is one component's share of a plan. With no steps, the host has it already."""

    variables: RoleVariables
    steps: Sequence[Step] = ()
    warnings: Sequence[str] = ()
    downloads: Sequence[Download] = ()
    disk_needs: Sequence[DiskNeed] = ()
    wheel_bytes: int = 0
    """The further wheels. uv's cache may have them, so they are no reason to refuse."""
    after: Expected | None = None
    """What later components find, if this one changes that."""
    prefetch: "DownloadOptions | None" = None
    """The wheels that may be fetched while apt works."""
    needs_root: bool = False
    """Set where that depends on the case, and not on the role."""
    pins: Mapping[str, store.Pins] = field(default_factory=dict)
    """What the folders of a store will hold, by their fields in a lock."""


class Component(Protocol):
    """This is one installable thing. Each is a module of this package, named in `registry`."""

    def is_requested(self, goal: DesiredState) -> bool: ...

    def build_variables(self, goal: DesiredState) -> RoleVariables:
        """Return its roles' variables, without asking the host. site.yml needs no more."""

    def plan(self, goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
        """Return what its roles would do, or raise the Problem that they would meet."""


class DpkgInterrupted(Exception):
    """apt can simulate nothing until dpkg has finished its earlier work."""


@contextlib.contextmanager
def announce_simulation(machine: Machine, link: Link, emit: Emit) -> Iterator[None]:
    """Report that apt is simulating, or raise DpkgInterrupted if it cannot."""
    if machine.facts["dpkg"]["interrupted"]:
        raise DpkgInterrupted
    emit(Event("started", "rehearse", host=link.name))
    try:
        yield
    except Problem:
        emit(Event("failed", "rehearse", host=link.name))
        raise
    emit(Event("finished", "rehearse", host=link.name))


def list_debs(install: "InstallSize") -> list[Download]:
    return [Download("deb", name, version) for name, version in install["versions"].items()]


def list_apt_disk_needs(download_bytes: int, disk_bytes: int) -> list[DiskNeed]:
    return [
        DiskNeed("/var/cache", download_bytes, download=download_bytes),
        DiskNeed("/usr", disk_bytes),
    ]
