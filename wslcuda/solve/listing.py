"""What the solver asks of an index, and builds held against its answers."""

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
UNREACHABLE, TLS_FAILED, PROXY_FAILED = "mirror-unreachable", "corporate-tls-proxy", "proxy-failed"
NO_ANSWER = (UNREACHABLE, TLS_FAILED, PROXY_FAILED, "clock-skew")


class Wheel(Struct, frozen=True):
    project: str
    version: str
    python: str | None
    """None for a wheel that serves several."""
    url: str
    has_metadata: bool = False
    floor: str | None = None
    """The oldest glibc or macOS, if its tag names one."""
    tags: tuple[str, ...] = ("py3-none",)
    """Each interpreter and ABI, which say what a wheel for several Pythons serves."""

    def serves(self, python: str) -> bool:
        return (
            self.python == python if self.python else python_tags.is_compatible(self.tags, python)
        )


class Index(Protocol):
    def gather(self, index_urls: Iterable[str]) -> None:
        """Fetch the pages of these at once."""

    def locate(self, index_url: str) -> torch_index.Location:
        """Find where a mirror keeps that part of the index."""

    def wheels(self, index_url: str, project: str) -> Sequence[Wheel]:
        """The project's wheels for the machine's platform."""

    def torch_requirement(self, wheel: Wheel) -> str:
        """The version specifier with which a companion asks for torch."""

    def python_downloads(self) -> Sequence[str] | None:
        """The Pythons that a mirror offers; None without a mirror."""


def build_index_url(mirror: str | None, variant: str, nightly: bool) -> str:
    return f"{mirror or DEFAULT_MIRROR}/{'nightly/' if nightly else ''}{variant}"


class IndexView(Struct, frozen=True):
    """One variant's part of an index, as one platform sees it."""

    index: Index
    url: str
    variant: str
    platform: str
    floor: str | None = None
    """The machine's glibc or macOS, if it is known."""

    def wheels(self, project: str) -> list[Wheel]:
        return [each for each in self.index.wheels(self.url, project) if self._is_of_variant(each)]

    def list_pythons(
        self, project: str, version: str | None, among: Sequence[str]
    ) -> tuple[str, ...]:
        """Those of `among` for which that version is here, and installs."""
        found = [
            each
            for each in self.index.wheels(self.url, project)
            if each.version == version
            and self._is_of_variant(each)
            and (
                not self.floor
                or parse_version(each.floor or "") <= parse_version(self.floor + ".0")
            )
        ]
        return tuple(python for python in among if any(each.serves(python) for each in found))

    def confirm(self, build: Build) -> Build:
        """`build` with the Pythons that have its files here: none, if it is missing."""
        tagged = {each.python for each in self.wheels("torch") if each.version == build.torch}
        known = sorted({*build.pythons, *filter(None, tagged)}, key=lambda p: (parse_version(p), p))
        pythons = self.list_pythons("torch", build.torch, known)
        if build.torchvision:
            pythons = self.list_pythons("torchvision", build.torchvision, pythons)
        with_audio = self.list_pythons("torchaudio", build.torchaudio, pythons)
        no_audio = tuple(each for each in pythons if build.torchaudio and each not in with_audio)
        return replace(build, pythons=pythons, no_audio=no_audio).mark_confirmed(
            "existence", "files"
        )

    def _is_of_variant(self, wheel: Wheel) -> bool:
        """A page also lists the files of the index's root, whose torch is for the CPU."""
        suffix = wheel.version.partition("+")[2]
        if suffix:
            return suffix == self.variant
        folder = wheel.url.rpartition("/")[0].rpartition("/")[2]
        if re.fullmatch(r"cpu|cu\d+", folder):
            return folder == self.variant
        return folder != "whl" or wheel.project != "torch" or self.variant == torch.CPU
