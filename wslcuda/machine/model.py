"""A Machine is one host, as the probe observed it."""

from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from wslcuda.catalog import cuda, gpus
from wslcuda.machine import nvidia_smi
from wslcuda.results import Driver, Environment, Gpu, Host, Toolkit
from wslcuda.settings.request import Request
from wslcuda.target.base import system
from wslcuda.target.checks import torch_checks
from wslcuda.target.envs import venv_state
from wslcuda.target.nvidia import driver_state, toolkit_state
from wslcuda.target.toolchain import store

if TYPE_CHECKING:  # `pick` does without the whole probe, which is slow to import.
    from wslcuda.target.envs.states import VenvState
    from wslcuda.target.facts.probe import Facts
    from wslcuda.target.facts.quick_facts import QuickFacts


class System(Struct, frozen=True):
    os: str
    arch: str
    kernel: str
    wsl: int | None
    container: bool
    distro_name: str
    glibc: str | None
    apt: bool
    macos: str | None = None
    is_described: bool = False

    @property
    def platform(self) -> str:
        arm = "arm64" if self.os == "macos" else "aarch64"
        return f"{self.os}-{arm if self.arch == 'aarch64' else self.arch}"

    @property
    def platform_version(self) -> str | None:
        """Return the glibc or macOS version, which a wheel's tag must not exceed."""
        return self.glibc or self.macos

    @property
    def has_windows_driver(self) -> bool:
        return bool(self.wsl) or self.os == "windows"

    def __str__(self) -> str:
        where = f" on WSL{self.wsl}" if self.wsl else " in a container" if self.container else ""
        return self.distro_name + where


class Owner(Struct, frozen=True):
    name: str
    uid: int
    home: str
    is_caller: bool
    caller_is_root: bool


class Python(Struct, frozen=True):
    path: str
    version: str
    origin: Literal["default", "system", "uv", "asked"]
    is_emulated: bool = False
    """Whether it is an Intel Python under Rosetta."""


class Remembered(Struct, frozen=True):
    """This is what was last asked of one environment."""

    cuda: str | None = None
    torch: str | None = None
    nightly: bool = False
    python: str | None = None
    packages: tuple[str, ...] = ()
    project: str | None = None
    """The folder of the project whose files last went into it."""
    indexes: tuple[str, ...] = ()
    """A digest of each index of that project's which has had consent."""
    files: dict[str, str] = {}
    """A digest of each of its dependency files, by which `run` tells that one has changed."""


class Record(Struct, frozen=True, omit_defaults=True):
    cuda: str | None = None
    venv: str | None = None
    environments: dict[str, Remembered] = {}
    proofs: dict[str, str] = {}
    damaged: bool = False
    rootless: bool = False
    mirrors: dict[str, str] = {}
    """Those that were last typed for a run with changes, by their settings and without logins."""


class Machine(Struct, frozen=True):
    system: System
    owner: Owner
    pythons: list[Python]
    record: Record
    driver: Driver | None
    gpus: list[Gpu]
    """The GPUs to build for: the ones found, unless others were described."""
    found_gpus: list[Gpu]
    facts: "Facts"
    """The probe's facts, for the functions that the planner shares with the roles."""

    @property
    def served_devices(self) -> list[int]:
        """Return nvidia-smi's index of each GPU here that is among those to build for."""
        return [
            number
            for number, present in enumerate(self.found_gpus)
            if present.capability is None
            or any(
                torch_checks.can_run_on(gpu.capability or "0.0", present.capability)
                for gpu in self.gpus
            )
        ]

    @property
    def pci_gpus(self) -> list[Gpu]:
        ids = self.facts["driver"]["pci_ids"]
        return [Gpu(f"PCI device 10de:{pci_id[2:]}", gpus.find_by_pci_id(pci_id)) for pci_id in ids]

    @property
    def default_python(self) -> str | None:
        return next((python.version for python in self.pythons if python.origin == "default"), None)

    @property
    def toolkits(self) -> list[Toolkit]:
        return [*self.system_toolkits, *self.home_toolkits]

    @property
    def home_toolkits(self) -> list[Toolkit]:
        prefix = store.get_toolkit_path(self.owner.home, "")
        return [
            Toolkit(
                folder["path"].removeprefix(prefix), folder["path"], False, not folder["is_whole"]
            )
            for folder in self.toolchains
            if folder["path"].startswith(prefix)
        ]

    @property
    def toolchains(self) -> list[store.Folder]:
        """Return the folders in which wslcuda itself keeps toolkits, compilers and headers."""
        return self.facts.get("toolchains", [])

    @property
    def conda_prefixes(self) -> list[str]:
        """Return the folders of the packages that only conda has."""
        paths = (folder["path"] for folder in self.toolchains)
        return [
            path for path in paths if path.startswith(store.get_root(self.owner.home) + "/conda-")
        ]

    @property
    def system_toolkits(self) -> list[Toolkit]:
        return [
            Toolkit(
                version=toolkit["series"],
                path=toolkit["path"],
                default=toolkit["real_path"] == self.facts["toolkits"]["default"],
                damaged=not toolkit["nvcc"]
                or bool(toolkit_state.list_damaged_packages(self.facts, toolkit["series"])),
            )
            for toolkit in self.facts["toolkits"]["found"]
        ]

    @property
    def environments(self) -> list[Environment]:
        return [
            Environment(
                state["path"],
                state.get("python"),
                venv_state.select_matched_set(state.get("packages", {})),
                state.get("torch_cuda"),
            )
            for state in self.facts["environments"]
            if state["state"] in ("venv", "broken")
        ]

    @property
    def has_compiler(self) -> bool:
        return self.facts.get("has_compiler", "g++" in self.facts["dpkg"]["installed"])

    @property
    def is_busy(self) -> bool:
        """Return whether a run holds the host's lock. That includes the caller's own run."""
        return bool(self.facts.get("is_busy"))

    def find_project(self, venv: str) -> str | None:
        remembered = self.record.environments.get(venv, Remembered()).project
        return remembered or self.get_venv_state(venv).get("project")

    def select_check_gpus(self, no_gpu_check: bool) -> torch_checks.Gpus:
        """Return the options that say which GPUs the checks run on."""
        served, is_mac = self.served_devices, self.system.os == "macos"
        return {
            "capabilities": [gpu.capability for gpu in self.gpus if gpu.capability],
            "gpu": (self.system.arch == "aarch64" if is_mac else bool(served)) and not no_gpu_check,
            "devices": served if len(served) < len(self.found_gpus) else [],
            "mps": is_mac,
        }

    def fill_report(self, host: Host) -> None:
        host.system, host.driver, host.gpus = str(self.system), self.driver, self.gpus
        host.reboot_due = driver_state.is_reboot_due(self.facts)

    def has_nvcc(self, series: str | None) -> bool:
        """Return whether that series has a toolkit of the system's that an environment can use."""
        toolkit = toolkit_state.find(self.facts, series or "")
        return bool(toolkit and toolkit["nvcc"]) and self.system.os == "linux"

    def resolve_in_home(self, path: str) -> str:
        return system.expand_path(path, self.facts["owner"])

    def get_venv_state(self, path: str) -> "VenvState":
        """Return the facts of the venv at `path`.

        The probe looks at each default path that exists, so any other one is absent.
        """
        for state in self.facts["environments"]:
            if state["path"] == path:
                return state
        return {"path": path, "state": "absent", "uid": self.owner.uid, "writable": True}


class _Validated(Struct):
    """These are the facts that become fields of a Machine."""

    system: System
    owner: Owner
    pythons: list[Python]
    record: Record


def from_facts(facts: "Facts") -> Machine:
    driver, found_gpus = nvidia_smi.parse(facts["nvidia_smi"])
    valid = msgspec.convert(facts, _Validated)
    usable = [
        python for python in valid.pythons if not python.is_emulated or python.origin == "asked"
    ]
    return Machine(
        system=valid.system,
        owner=valid.owner,
        pythons=usable,
        record=valid.record,
        driver=driver,
        gpus=found_gpus,
        found_gpus=found_gpus,
        facts=facts,
    )


def from_quick_facts(facts: "QuickFacts") -> Machine:
    """Build a machine of which apt's sources and the disks are unknown, as `pick` needs it."""
    return from_facts(
        {
            "system": facts["system"],
            "dpkg": facts["dpkg"],
            "driver": facts["driver"],
            "toolkits": facts["toolkits"],
            "owner": facts["owner"],
            "record": facts["record"],
            "pythons": facts["pythons"],
            "environments": facts["environments"],
            "nvidia_smi": facts["nvidia_smi"],
            "sources": {"entries": [], "trusted": {}, "keyrings": {}},
            "repository_files": {},
            "disks": {},
            "slurm": facts.get("slurm", ""),
        }
    )


def apply_overrides(machine: Machine, request: Request) -> Machine:
    """Return `machine` with the GPUs and the driver that --gpu and --driver name."""
    described = [Gpu(name, gpus.find_by_name(name)) for name in request.gpu]
    driver = (
        Driver(request.driver, cuda.find_newest_series(request.driver)) if request.driver else None
    )
    return msgspec.structs.replace(
        machine, gpus=described or machine.gpus, driver=driver or machine.driver
    )
