"""The interface that the solver needs of an index, and a view that checks builds against it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from msgspec import Struct

from wslcuda.catalog import python_tags, torch
from wslcuda.catalog.torch import Build
from wslcuda.target.base.system import parse_version
from wslcuda.target.installers import torch_index

DEFAULT_MIRROR = torch_index.DEFAULT_MIRROR
PROJECTS = ("torch", "torchvision", "torchaudio")
# The codes with which an index gives no answer. None of them says anything about a version.
NO_ANSWER = ("mirror-unreachable", "corporate-tls-proxy", "proxy-failed", "clock-skew")


class Wheel(Struct, frozen=True):
    project: str
    version: str
    python: str | None
    """None for a wheel that serves several."""
    url: str
    has_metadata: bool = False
    min_platform: str | None = None
    """The oldest glibc or macOS, if its tag names one."""
    tags: tuple[str, ...] = ("py3-none",)
    """Each interpreter and ABI, which say what a wheel for several Pythons serves."""

    def is_for_python(self, python: str) -> bool:
        if self.python:
            return self.python == python
        return python_tags.is_compatible(self.tags, python)


class Index(Protocol):
    def gather(self, index_urls: Iterable[str]) -> None:
        """Fetch the pages of these parts of the index in parallel."""

    def locate(self, index_url: str) -> torch_index.Location:
        """Find where a mirror keeps that part of the index."""

    def list_wheels(self, index_url: str, project: str) -> Sequence[Wheel]:
        """List the project's wheels for the machine's platform."""

    def read_torch_requirement(self, wheel: Wheel) -> str:
        """Return the version specifier with which a companion asks for torch."""

    def list_python_downloads(self) -> Sequence[str] | None:
        """List the Pythons that a mirror offers, or return None without a mirror."""


def build_index_url(mirror: str | None, variant: str, nightly: bool) -> str:
    return f"{mirror or DEFAULT_MIRROR}/{'nightly/' if nightly else ''}{variant}"


class IndexView(Struct, frozen=True):
    """One variant's part of an index, as one platform sees it."""

    index: Index
    url: str
    variant: str
    platform: str
    platform_version: str | None = None
    """The machine's glibc or macOS, if it is known."""
    wants_vision: bool = True

    @property
    def needs_vision(self) -> bool:
        """Whether a torch counts only with its torchvision. A bundle may hold torch alone."""
        return self.wants_vision or bool(self.list_wheels("torchvision"))

    def list_wheels(self, project: str) -> list[Wheel]:
        wheels = self.index.list_wheels(self.url, project)
        return [wheel for wheel in wheels if self._is_of_variant(wheel)]

    def list_pythons(
        self, project: str, version: str | None, among: Sequence[str]
    ) -> tuple[str, ...]:
        """List the Pythons of `among` for which that version is here, and installs."""
        wheels = [
            wheel
            for wheel in self.index.list_wheels(self.url, project)
            if wheel.version == version and self._is_of_variant(wheel) and self._can_install(wheel)
        ]
        return tuple(
            python for python in among if any(wheel.is_for_python(python) for wheel in wheels)
        )

    def confirm(self, build: Build) -> Build:
        """Return `build` with the Pythons that have its files here: none, if it is missing."""
        wheels = self.list_wheels("torch")
        tagged = {wheel.python for wheel in wheels if wheel.python and wheel.version == build.torch}
        known = sorted(
            {*build.pythons, *tagged}, key=lambda python: (parse_version(python), python)
        )
        pythons = self.list_pythons("torch", build.torch, known)
        if build.torchvision and self.needs_vision:
            pythons = self.list_pythons("torchvision", build.torchvision, pythons)
        with_audio = self.list_pythons("torchaudio", build.torchaudio, pythons)
        no_audio = tuple(
            python for python in pythons if build.torchaudio and python not in with_audio
        )
        build = replace(build, pythons=pythons, no_audio=no_audio)
        return build.mark_confirmed("existence", "files")

    def _can_install(self, wheel: Wheel) -> bool:
        if not self.platform_version:
            return True
        return parse_version(wheel.min_platform or "") <= parse_version(
            self.platform_version + ".0"
        )

    def _is_of_variant(self, wheel: Wheel) -> bool:
        suffix = wheel.version.partition("+")[2]
        if suffix:
            return suffix == self.variant
        folder = wheel.url.rpartition("/")[0].rpartition("/")[2]
        if re.fullmatch(r"cpu|cu\d+", folder):
            return folder == self.variant
        # A page also lists the files of the index's root, whose torch is for the CPU.
        return folder != "whl" or wheel.project != "torch" or self.variant == torch.CPU
