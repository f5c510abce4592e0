"""Read a snapshot: a machine in a file, for a bug report, which replays anywhere."""

from typing import Final, Literal

import msgspec
from msgspec import Struct

from wslcuda import stored
from wslcuda.machine import model
from wslcuda.machine.examined import Diagnostics
from wslcuda.results import UsageError
from wslcuda.target import Json

FORMAT: Final = 1


class Snapshot(Struct, frozen=True):
    format: Literal[1]
    evidence: Json
    examination: Diagnostics


# The parts of the evidence that `Machine` leaves as they are.
class _System(Struct):
    distro: str
    distro_version: str
    apt_rejects_sha1: bool


class _Package(Struct):
    source: str
    depends: list[str]
    damaged: bool


class _Dpkg(Struct):
    installed: dict[str, str]
    nvidia: dict[str, _Package]
    interrupted: bool
    unfinished: dict[str, str]


class _Driver(Struct):
    pci_ids: list[str]
    has_nvswitch: bool
    awaits_reboot: bool


class _Entry(Struct):
    uri: str
    suite: str
    signed_by: str | None
    malformed: bool
    file: str
    place: int
    folder_is_gone: bool


class _Sources(Struct):
    entries: list[_Entry]
    trusted: dict[str, list[str]]
    keyrings: dict[str, list[str]]


class _Toolkit(Struct):
    series: str
    path: str
    real_path: str
    nvcc: bool
    compiler_links: dict[str, str | None]


class _Toolkits(Struct):
    found: list[_Toolkit]
    default: str | None
    selections: dict[str, list[str]]
    profile: Json | None


class _Environment(Struct):
    path: str
    state: str
    uid: int
    writable: bool
    packages: dict[str, str] = {}
    pins: dict[str, str] = {}


class _Answers(Struct):
    path: str
    status: int
    query: str
    banner: str


class _Disk(Struct):
    device: int
    free_bytes: int


class _Evidence(Struct):
    system: _System
    dpkg: _Dpkg
    driver: _Driver
    sources: _Sources
    repository_files: dict[str, Json]
    toolkits: _Toolkits
    environments: list[_Environment]
    disks: dict[str, _Disk]
    nvidia_smi: _Answers | None


def read(path: str) -> Snapshot:
    snapshot = stored.read(path, Snapshot, "snapshot", FORMAT, was_typed=True)
    try:
        msgspec.convert(snapshot.evidence, _Evidence)
        model.from_evidence(snapshot.evidence)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is no snapshot: in its evidence, {str(error)[:200]}") from None
    return snapshot
