"""One host, as observed."""

from typing import Literal

import msgspec
from msgspec import Struct

from wslcuda.catalog import cuda, gpus
from wslcuda.machine import nvidia_smi
from wslcuda.results import Driver, Environment, Gpu, Host, Toolkit
from wslcuda.settings.request import Request
from wslcuda.target import Json
from wslcuda.target.base import system
from wslcuda.target.checks import torch_checks
from wslcuda.target.envs import venv_state
from wslcuda.target.nvidia import driver_state, toolkit_state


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
        """What a wheel's tag is held against, if that is known."""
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
    """An Intel Python under Rosetta."""


class Remembered(Struct, frozen=True):
    """What was last asked of one environment."""

    cuda: str | None = None
    torch: str | None = None
    nightly: bool = False
    python: str | None = None
    packages: tuple[str, ...] = ()
    project: str | None = None
    """The folder of the project whose files last went into it."""


class Record(Struct, frozen=True, omit_defaults=True):
    cuda: str | None = None
    venv: str | None = None
    environments: dict[str, Remembered] = {}
    proofs: dict[str, str] = {}
    damaged: bool = False


class Machine(Struct, frozen=True):
    system: System
    owner: Owner
    pythons: list[Python]
    record: Record
    driver: Driver | None
    gpus: list[Gpu]
    """Those to build for: the ones found, unless others were described."""
    found_gpus: list[Gpu]
    evidence: Json
    """The probe's own words, for the functions that the roles share."""

    @property
    def served_devices(self) -> list[int]:
        """nvidia-smi's number for each GPU here that is among those to build for."""
        return [
            number
            for number, found in enumerate(self.found_gpus)
            if found.capability is None
            or any(
                torch_checks.can_run_on(gpu.capability or "0.0", found.capability)
                for gpu in self.gpus
            )
        ]

    @property
    def pci_gpus(self) -> list[Gpu]:
        ids = self.evidence["driver"]["pci_ids"]
        return [Gpu(f"PCI device 10de:{each[2:]}", gpus.find_by_pci_id(each)) for each in ids]

    @property
    def default_python(self) -> str | None:
        return next((each.version for each in self.pythons if each.origin == "default"), None)

    @property
    def toolkits(self) -> list[Toolkit]:
        return [
            Toolkit(
                version=each["series"],
                path=each["path"],
                default=each["real_path"] == self.evidence["toolkits"]["default"],
                damaged=not each["nvcc"]
                or bool(toolkit_state.list_damaged_packages(self.evidence, each["series"])),
            )
            for each in self.evidence["toolkits"]["found"]
        ]

    @property
    def environments(self) -> list[Environment]:
        return [
            Environment(
                each["path"],
                each.get("python"),
                venv_state.select_matched_set(each.get("packages", {})),
                each.get("torch_cuda"),
            )
            for each in self.evidence["environments"]
            if each["state"] in ("venv", "broken")
        ]

    @property
    def is_busy(self) -> bool:
        """Whether a run holds the host's lock. To that run itself, it does."""
        return bool(self.evidence.get("is_busy"))

    def find_project(self, venv: str) -> str | None:
        remembered = self.record.environments.get(venv, Remembered()).project
        return remembered or self.get_venv_state(venv).get("project")

    def select_check_gpus(self, no_gpu_check: bool) -> Json:
        """Which GPUs the checks run on."""
        served, is_mac = self.served_devices, self.system.os == "macos"
        return {
            "capabilities": [gpu.capability for gpu in self.gpus if gpu.capability],
            "gpu": (self.system.arch == "aarch64" if is_mac else bool(served)) and not no_gpu_check,
            "devices": served if len(served) < len(self.found_gpus) else [],
            "mps": is_mac,
        }

    def fill_report(self, host: Host) -> None:
        host.system, host.driver, host.gpus = str(self.system), self.driver, self.gpus
        host.reboot_due = driver_state.is_reboot_due(self.evidence)

    def has_nvcc(self, series: str | None) -> bool:
        """Of a toolkit that an environment can be tied to."""
        toolkit = toolkit_state.find(self.evidence, series or "")
        return bool(toolkit and toolkit["nvcc"]) and self.system.os == "linux"

    def resolve_in_home(self, path: str) -> str:
        return system.expand_path(path, self.evidence["owner"])

    def get_venv_state(self, path: str) -> Json:
        """The probe looks at each default path that exists, so any other one is absent."""
        absent = {"path": path, "state": "absent", "uid": self.owner.uid, "writable": True}
        return next(
            (each for each in self.evidence["environments"] if each["path"] == path), absent
        )


def from_evidence(evidence: Json) -> Machine:
    driver, found = nvidia_smi.parse(evidence["nvidia_smi"])
    read: Json = {"driver": None, "gpus": [], "found_gpus": [], "evidence": evidence}
    machine = msgspec.convert(evidence | read, Machine)
    usable = [each for each in machine.pythons if not each.is_emulated or each.origin == "asked"]
    return msgspec.structs.replace(
        machine, driver=driver, gpus=found, found_gpus=found, pythons=usable
    )


def apply_overrides(machine: Machine, request: Request) -> Machine:
    """`machine` with the GPUs and driver of --gpu and --driver."""
    described = [Gpu(name, gpus.find_by_name(name)) for name in request.gpu]
    driver = (
        Driver(request.driver, cuda.find_newest_series(request.driver)) if request.driver else None
    )
    return msgspec.structs.replace(
        machine, gpus=described or machine.gpus, driver=driver or machine.driver
    )
