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
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_files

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
        return None if self.variant == CPU else cuda.parse_variant(self.variant)

    @property
    def release(self) -> tuple[int, ...]:
        return parse_version(strip_variant(self.torch))

    @property
    def name(self) -> str:
        is_plain = "+" in self.torch or not self.cuda
        return self.torch if is_plain else f"{self.torch} ({self.variant})"

    def list_packages(self, python: str) -> dict[str, str]:
        versions = {
            "torch": self.torch,
            "torchvision": self.torchvision,
            "torchaudio": None if python in self.no_audio else self.torchaudio,
        }
        return {name: version for name, version in versions.items() if version}

    def is_build_of(self, version: str, variant: str) -> bool:
        """Tell whether this is that very build, whether or not `version` names its variant."""
        return strip_variant(self.torch) == strip_variant(version) and self.variant == variant

    def mark_confirmed(self, *facts: str) -> "Build":
        return replace(self, unconfirmed=tuple(f for f in self.unconfirmed if f not in facts))

    def to_pypi_build(self) -> "Build":
        return replace(
            self,
            torch=strip_variant(self.torch),
            torchvision=self.torchvision and strip_variant(self.torchvision),
            torchaudio=self.torchaudio and strip_variant(self.torchaudio),
            pythons=self.pypi,
        ).mark_confirmed("existence", "files")


def locate_table(platform: str) -> Path:
    return DATA / "torch" / f"{platform}.csv"


@cache
def load_builds(platform: str) -> tuple[Build, ...]:
    """Oldest first."""
    return read(locate_table(platform))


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
        for build in sorted(table, key=lambda each: (each.release, parse_version(each.variant))):
            writer.writerow(" ".join(v) if isinstance(v, tuple) else v for v in astuple(build))


def strip_variant(version: str) -> str:
    """`version` without its variant."""
    return version.partition("+")[0]


def is_nightly(version: str) -> bool:
    return ".dev" in version or version == UNDATED_NIGHTLY


def find_nearest(version: str | None, variant: str, platform: str) -> Build | None:
    """The build whose kernels an unlisted one inherits: its variant's next, else its last.

    For a variant that the catalog lacks, the closest one of the same CUDA major stands in.
    """
    kin = [each for each in load_builds(platform) if each.variant[:-1] == variant[:-1]]
    if not kin:
        return None
    closest = min(
        (each.variant for each in kin), key=lambda each: abs(ord(each[-1]) - ord(variant[-1]))
    )
    family = [each for each in kin if each.variant == closest]
    later = [
        each
        for each in family
        if version and each.release >= parse_version(strip_variant(version))[:3]
    ]
    return later[0] if later else family[-1]


def is_match(version: str, wanted: str | None) -> bool:
    """Whether `version` is what --torch asks for: 1.13 takes any 1.13.x. Variants aside."""
    asked = strip_variant(wanted or "")
    return not asked or (strip_variant(version) + ".").startswith(asked + ".")


def list_caps(version: str, platform: str) -> list[str]:
    """The limits that this torch needs on other packages, but does not declare."""
    return venv_files.list_torch_caps(version, platform.startswith("windows"))
