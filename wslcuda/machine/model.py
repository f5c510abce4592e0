"""One host, as observed."""

from typing import Literal

import msgspec
from msgspec import Struct

from wslcuda.catalog import cuda, gpus
from wslcuda.machine import nvidia_smi
from wslcuda.results import Driver, Environment, Gpu, Toolkit
from wslcuda.settings.request import Request
from wslcuda.target import Json, system, toolkit_state, venv_state


class System(Struct, frozen=True):
    os: str
    arch: str
    kernel: str
    wsl: int | None
    container: bool
    distro_name: str
    glibc: str | None
    apt: bool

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


class Remembered(Struct, frozen=True):
    """What was last asked of one environment."""

    cuda: str | None = None
    torch: str | None = None
    nightly: bool = False
    python: str | None = None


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
    has_gpu: bool
    """Whether a GPU answers here. `gpus` may be described ones."""
    evidence: Json
    """The probe's own words, for the functions that the roles share."""

    @property
    def toolkits(self) -> list[Toolkit]:
        return [
            Toolkit(
                version=each["series"],
                path=each["path"],
                default=each["real_path"] == self.evidence["toolkits"]["default"],
                damaged=not each["nvcc"]
                or bool(toolkit_state.damaged_packages(self.evidence, each["series"])),
            )
            for each in self.evidence["toolkits"]["found"]
        ]

    @property
    def environments(self) -> list[Environment]:
        return [
            Environment(
                each["path"],
                each.get("python"),
                venv_state.matched_set(each.get("packages", {})),
                each.get("torch_cuda"),
            )
            for each in self.evidence["environments"]
            if each["state"] in ("venv", "broken")
        ]

    def has_nvcc(self, series: str) -> bool:
        toolkit = toolkit_state.find(self.evidence, series)
        return bool(toolkit and toolkit["nvcc"])

    def in_home(self, path: str) -> str:
        return system.in_home(path, self.evidence["owner"])

    def venv_state(self, path: str) -> Json:
        """The probe looks at each default path that exists, so any other one is absent."""
        absent = {"path": path, "state": "absent", "uid": self.owner.uid, "writable": True}
        return next(
            (each for each in self.evidence["environments"] if each["path"] == path), absent
        )


def from_evidence(evidence: Json) -> Machine:
    driver, found = nvidia_smi.read(evidence["nvidia_smi"])
    read: Json = {"driver": None, "gpus": [], "has_gpu": bool(found), "evidence": evidence}
    machine = msgspec.convert(evidence | read, Machine)
    return msgspec.structs.replace(machine, driver=driver, gpus=found)


def as_described(machine: Machine, request: Request) -> Machine:
    """`machine` with the GPUs and driver of --gpu and --driver."""
    described = [Gpu(name, gpus.by_name(name)) for name in request.gpu]
    driver = Driver(request.driver, cuda.ceiling(request.driver)) if request.driver else None
    return msgspec.structs.replace(
        machine, gpus=described or machine.gpus, driver=driver or machine.driver
    )
