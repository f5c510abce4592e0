"""Find the matched sets that only the index knows: nightlies, and releases after the catalog's."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice

from msgspec import Struct

from wslcuda.catalog import torch
from wslcuda.catalog.torch import Build
from wslcuda.index.listing import IndexView, Wheel
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

_RELEASE = r"\d+\.\d+\.\d+"
_NIGHTLY = r"[\d.]+\.dev\d{8}"
_COMPANION_LAG = timedelta(days=2)
_DAYS_COMPARED = 3
_RELEASES_COMPARED = 4
# torchvision 0.25 went with torch 2.10.
_VISION_LEAD = 15


def parse_nightly_date(version: str) -> date | None:
    match = re.search(r"\.dev(\d{4})(\d\d)(\d\d)", version)
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None


class Finder(Struct, frozen=True):
    view: IndexView
    may_guess: bool = False
    """Whether to pair by version number, as unconfirmed, where metadata cannot be fetched."""

    def confirm(self, build: Build) -> Build:
        """Check a build of the catalog against the index, which may have another torchaudio."""
        confirmed = self.view.confirm(build)
        lacks_audio = bool(confirmed.pythons) and confirmed.no_audio == confirmed.pythons
        if not (lacks_audio and "files" in build.unconfirmed):
            return confirmed
        audio, is_sure = self._find_companion("torchaudio", build.torch)
        if not (audio and is_sure):
            return confirmed
        return self.view.confirm(replace(build, torchaudio=audio))

    def list_releases(self, asked: str | None, known: tuple[Build, ...]) -> list[Build]:
        """List the releases that `known` lacks. One without its torchvision is not out yet."""
        listed = {build.torch for build in known if build.variant == self.view.variant}
        versions = [
            version
            for version in self._list_versions("torch", _RELEASE)
            if version not in listed
            and torch.is_match(version, asked)
            and parse_version(version) >= (2,)
        ]
        return list(self._build_matched_sets(versions))

    def list_nightlies(self, asked: str | None) -> list[Build]:
        """List the last few days' sets, newest first."""
        versions = [
            version
            for version in self._list_versions("torch", _NIGHTLY)
            if parse_nightly_date(version) and torch.is_match(version, asked)
        ]
        return list(islice(self._build_matched_sets(versions), _DAYS_COMPARED))

    def _list_versions(self, project: str, pattern: str) -> dict[str, Wheel]:
        """Return one wheel of each version that matches `pattern`, newest first."""
        # A torch without the suffix could be any variant's.
        needs_suffix = project == "torch" and not self.view.platform.startswith("macos")
        wheels = {
            wheel.version: wheel
            for wheel in self.view.list_wheels(project)
            if re.fullmatch(pattern, torch.strip_variant(wheel.version))
            and ("+" in wheel.version or not needs_suffix)
        }
        newest_first = sorted(wheels, key=parse_version, reverse=True)
        return {version: wheels[version] for version in newest_first}

    def _build_matched_sets(self, versions: list[str]) -> Iterator[Build]:
        view = self.view
        for version in versions:
            nearest = torch.find_nearest(version, view.variant, view.platform)
            vision, is_vision_sure = self._find_companion("torchvision", version)
            if nearest is None or (vision is None and view.needs_vision):
                continue
            audio, is_audio_sure = self._find_companion("torchaudio", version)
            minimums = [
                wheel.min_platform
                for wheel in view.list_wheels("torch")
                if wheel.min_platform and wheel.version == version
            ]
            unconfirmed = [] if is_vision_sure and is_audio_sure else ["companions"]
            if nearest.cuda:
                unconfirmed.append("kernels")
            build = replace(
                nearest,
                variant=view.variant,
                torch=version,
                torchvision=vision,
                torchaudio=audio,
                pypi=(),
                min_platform=min(minimums, key=parse_version, default=nearest.min_platform),
                unconfirmed=tuple(unconfirmed),
            )
            yield view.confirm(build)

    def _find_companion(self, project: str, torch_version: str) -> tuple[str | None, bool]:
        """Return the version that goes with this torch, and whether metadata confirms that."""
        from packaging.specifiers import SpecifierSet

        candidates = self._list_candidates(project, torch_version)
        try:
            for version, wheel in candidates.items():
                requirement = SpecifierSet(self.view.index.read_torch_requirement(wheel))
                if requirement.contains(torch_version, prereleases=True):
                    return version, True
        except Problem:
            if not self.may_guess:
                raise
            return next(iter(candidates)), False
        return None, True

    def _list_candidates(self, project: str, torch_version: str) -> dict[str, Wheel]:
        """Return the versions that may go with this torch, likeliest first."""
        if built := parse_nightly_date(torch_version):
            # A nightly companion often names the torch of the day before its own.
            return {
                version: wheel
                for version, wheel in reversed(self._list_versions(project, _NIGHTLY).items())
                if built <= (parse_nightly_date(version) or date.min) <= built + _COMPANION_LAG
            }
        major, minor, *_ = release = parse_version(torch.strip_variant(torch_version))
        in_step = (0, minor + _VISION_LEAD, release[2]) if project == "torchvision" else release
        wheels = self._list_versions(project, _RELEASE)
        versions = list(wheels)
        if major == 2:
            versions.sort(
                key=lambda version: parse_version(torch.strip_variant(version)) != in_step
            )
        return {version: wheels[version] for version in versions[:_RELEASES_COMPARED]}
