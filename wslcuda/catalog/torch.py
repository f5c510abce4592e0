"""torch's builds for each platform, with the companions that match them.

data/torch/ has a table for each platform. Its columns are the fields of `Build`.
"""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from wslcuda.catalog import DATA, cuda
from wslcuda.target import numbers, venv_files

PLATFORMS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-x86_64", "macos-arm64")
USUAL_PLATFORMS = {"windows": "windows-x86_64", "macos": "macos-arm64"}
CPU = "cpu"
UNDATED_NIGHTLY = "nightly"
_WORD_LISTS = ("pythons", "no_audio", "pypi", "kernels", "unconfirmed")


@dataclass(frozen=True)
class Build:
    variant: str
    torch: str
    """As in the file's name: some have no +variant, so it is never made by appending one."""
    torchvision: str | None
    torchaudio: str | None
    pythons: tuple[str, ...]
    """Those that have torch, and its torchvision if it has one."""
    no_audio: tuple[str, ...]
    """Those of `pythons` that lack its torchaudio."""
    pypi: tuple[str, ...]
    """Those of `pythons` for which PyPI's own wheel is this build."""
    floor: str | None
    """The oldest glibc or macOS."""
    kernels: tuple[str, ...]
    unconfirmed: tuple[str, ...]
    """Of: existence, files (Pythons and companions' versions), companions, kernels, floor."""

    @property
    def cuda(self) -> str | None:
        return None if self.variant == CPU else cuda.series_of(self.variant)

    @property
    def release(self) -> tuple[int, ...]:
        return numbers(public(self.torch))

    @property
    def name(self) -> str:
        is_plain = "+" in self.torch or not self.cuda
        return self.torch if is_plain else f"{self.torch} ({self.variant})"

    def packages(self, python: str) -> dict[str, str]:
        versions = {
            "torch": self.torch,
            "torchvision": self.torchvision,
            "torchaudio": None if python in self.no_audio else self.torchaudio,
        }
        return {name: version for name, version in versions.items() if version}

    def confirming(self, *facts: str) -> "Build":
        return replace(self, unconfirmed=tuple(f for f in self.unconfirmed if f not in facts))

    def as_on_pypi(self) -> "Build":
        return replace(
            self,
            torch=public(self.torch),
            torchvision=self.torchvision and public(self.torchvision),
            torchaudio=self.torchaudio and public(self.torchaudio),
            pythons=self.pypi,
        ).confirming("existence", "files")


def table_path(platform: str) -> Path:
    return DATA / "torch" / f"{platform}.csv"


@cache
def builds(platform: str) -> tuple[Build, ...]:
    """Oldest first."""
    return read(table_path(platform))


def read(path: Path) -> tuple[Build, ...]:
    def value(column: str, text: str) -> Any:
        return tuple(text.split()) if column in _WORD_LISTS else text or None

    with path.open(encoding="ascii", newline="") as file:
        return tuple(
            Build(**{column: value(column, text) for column, text in row.items()})
            for row in csv.DictReader(file)
        )


def write(path: Path, table: Iterable[Build]) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(each.name for each in fields(Build))
        for build in sorted(table, key=lambda each: (each.release, numbers(each.variant))):
            writer.writerow(" ".join(v) if isinstance(v, tuple) else v for v in astuple(build))


def public(version: str) -> str:
    """`version` without its variant."""
    return version.partition("+")[0]


def is_nightly(version: str) -> bool:
    return ".dev" in version or version == UNDATED_NIGHTLY


def nearest(version: str | None, variant: str, platform: str) -> Build | None:
    """The build whose kernels an unlisted one inherits: its variant's next, else its last.

    For a variant that the catalog lacks, the closest one of the same CUDA major stands in.
    """
    kin = [each for each in builds(platform) if each.variant[:-1] == variant[:-1]]
    if not kin:
        return None
    closest = min(
        (each.variant for each in kin), key=lambda each: abs(ord(each[-1]) - ord(variant[-1]))
    )
    family = [each for each in kin if each.variant == closest]
    later = [each for each in family if version and each.release >= numbers(public(version))[:3]]
    return later[0] if later else family[-1]


def matches(version: str, wanted: str | None) -> bool:
    """Whether `version` is what --torch asks for: 1.13 takes any 1.13.x. Variants aside."""
    asked = public(wanted or "")
    return not asked or (public(version) + ".").startswith(asked + ".")


def caps(version: str, platform: str) -> list[str]:
    """The limits that this torch needs on other packages, but does not declare."""
    return venv_files.caps_for(version, platform.startswith("windows"))
