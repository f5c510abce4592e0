"""Look up torch's builds for each platform, with the companions that match them.

data/torch/ has a table for each platform. Its columns are the fields of `Build`.
"""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path

from wslcuda.catalog import DATA, cuda
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_files

PLATFORMS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-x86_64", "macos-arm64")
USUAL_PLATFORMS = {"windows": "windows-x86_64", "macos": "macos-arm64"}
CPU = "cpu"
UNDATED_NIGHTLY = "nightly"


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
    min_platform: str | None
    """The oldest glibc or macOS."""
    kernels: tuple[str, ...]
    unconfirmed: tuple[str, ...]
    """Which facts are unconfirmed: existence, files (the Pythons and the companions' versions),
    companions, kernels or min_platform."""

    @cached_property
    def cuda(self) -> str | None:
        return None if self.variant == CPU else cuda.parse_variant(self.variant)

    @cached_property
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
        return replace(
            self, unconfirmed=tuple(fact for fact in self.unconfirmed if fact not in facts)
        )

    def to_pypi_build(self) -> "Build":
        return replace(
            self,
            torch=strip_variant(self.torch),
            torchvision=strip_variant(self.torchvision) if self.torchvision else None,
            torchaudio=strip_variant(self.torchaudio) if self.torchaudio else None,
            pythons=self.pypi,
        ).mark_confirmed("existence", "files")


def locate_table(platform: str) -> Path:
    return DATA / "torch" / f"{platform}.csv"


@cache
def load_builds(platform: str) -> tuple[Build, ...]:
    """Return the builds, oldest first."""
    return read(locate_table(platform))


def read(path: Path) -> tuple[Build, ...]:
    with path.open(encoding="ascii", newline="") as file:
        return tuple(map(_parse_row, csv.DictReader(file)))


def _parse_row(row: dict[str, str]) -> Build:
    return Build(
        variant=row["variant"],
        torch=row["torch"],
        torchvision=row["torchvision"] or None,
        torchaudio=row["torchaudio"] or None,
        pythons=tuple(row["pythons"].split()),
        no_audio=tuple(row["no_audio"].split()),
        pypi=tuple(row["pypi"].split()),
        min_platform=row["min_platform"] or None,
        kernels=tuple(row["kernels"].split()),
        unconfirmed=tuple(row["unconfirmed"].split()),
    )


def write(path: Path, table: Iterable[Build]) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(column.name for column in fields(Build))
        for build in sorted(table, key=lambda build: (build.release, parse_version(build.variant))):
            cells = astuple(build)
            writer.writerow(" ".join(cell) if isinstance(cell, tuple) else cell for cell in cells)


def strip_variant(version: str) -> str:
    return version.partition("+")[0]


def is_nightly(version: str) -> bool:
    return ".dev" in version or version == UNDATED_NIGHTLY


def find_nearest(version: str | None, variant: str, platform: str) -> Build | None:
    """Return the build whose kernels an unlisted one inherits: its variant's next, else its last.

    For a variant that the catalog lacks, the closest one of the same CUDA major stands in.
    """
    same_major = [build for build in load_builds(platform) if build.variant[:-1] == variant[:-1]]
    if not same_major:
        return None
    closest = min(same_major, key=lambda build: abs(ord(build.variant[-1]) - ord(variant[-1])))
    family = [build for build in same_major if build.variant == closest.variant]
    release = parse_version(strip_variant(version or ""))[:3]
    later = [build for build in family if version and build.release >= release]
    return later[0] if later else family[-1]


def is_match(version: str, asked: str | None) -> bool:
    """Tell whether --torch asks for `version`, variants aside: 1.13 takes any 1.13.x."""
    prefix = strip_variant(asked or "")
    return not prefix or (strip_variant(version) + ".").startswith(prefix + ".")


def list_caps(version: str, platform: str) -> list[str]:
    """List the limits that this torch needs on other packages, but does not declare."""
    return venv_files.list_torch_caps(version, platform.startswith("windows"))
