"""What the solver asks of an index, and catalog builds held against its answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from wslcuda.catalog.torch import Build

DEFAULT_MIRROR = "https://download.pytorch.org/whl"


@dataclass(frozen=True)
class Wheel:
    project: str
    version: str
    python: str | None
    """None for a wheel that serves any Python 3."""
    url: str
    has_metadata: bool = False


class Index(Protocol):
    def wheels(self, index_url: str, project: str) -> Sequence[Wheel]:
        """The project's wheels for the machine's platform."""

    def torch_requirement(self, wheel: Wheel) -> str:
        """The version specifier with which a companion asks for torch."""

    def python_downloads(self) -> Sequence[str] | None:
        """The Pythons that a mirror offers; None without a mirror."""


def index_url(mirror: str | None, variant: str, nightly: bool) -> str:
    return f"{mirror or DEFAULT_MIRROR}/{'nightly/' if nightly else ''}{variant}"


def listed_pythons(
    wheels: Sequence[Wheel], version: str | None, among: Sequence[str]
) -> tuple[str, ...]:
    tags = {wheel.python for wheel in wheels if wheel.version == version}
    return tuple(python for python in among if python in tags or None in tags)


def as_listed(build: Build, index: Index, url: str) -> Build:
    """`build`, narrowed to the Pythons for which the index has its files."""
    pythons = listed_pythons(index.wheels(url, "torch"), build.torch, build.pythons)
    pythons = listed_pythons(index.wheels(url, "torchvision"), build.torchvision, pythons)
    with_audio = listed_pythons(index.wheels(url, "torchaudio"), build.torchaudio, pythons)
    return replace(
        build,
        pythons=pythons,
        no_audio=tuple(python for python in pythons if python not in with_audio),
        unconfirmed=tuple(fact for fact in build.unconfirmed if fact != "existence"),
    )
