"""Matched sets that only the index knows: nightlies, and releases that the catalog lacks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice

from msgspec import Struct

from wslcuda.catalog import torch
from wslcuda.catalog.torch import Build
from wslcuda.solve.listing import IndexView, Wheel
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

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
    shelf: IndexView
    may_guess: bool = False
    """Whether to pair by version number, as unconfirmed, where metadata cannot be fetched."""

    def confirm(self, build: Build) -> Build:
        """Hold a build of the catalog's against the index, which may have another torchaudio."""
        confirmed = self.shelf.confirm(build)
        is_absent = bool(confirmed.pythons) and confirmed.no_audio == confirmed.pythons
        if not (is_absent and "files" in build.unconfirmed):
            return confirmed
        audio, is_sure = self._find_companion("torchaudio", build.torch)
        if not (audio and is_sure):
            return confirmed
        return self.shelf.confirm(replace(build, torchaudio=audio))

    def list_releases(self, wanted: str | None, known: tuple[Build, ...]) -> list[Build]:
        """Those that `known` lacks. One without its torchvision is still being published."""
        listed = {each.torch for each in known if each.variant == self.shelf.variant}
        versions = [
            each
            for each in self._list_versions("torch", r"\d+\.\d+\.\d+")
            if each not in listed and torch.is_match(each, wanted) and parse_version(each) >= (2,)
        ]
        return list(self._build_matched_sets(versions))

    def list_nightlies(self, wanted: str | None) -> list[Build]:
        """The last few days' sets, newest first."""
        versions = [
            each
            for each in self._list_versions("torch", r"[\d.]+\.dev\d{8}")
            if parse_nightly_date(each) and torch.is_match(each, wanted)
        ]
        return list(islice(self._build_matched_sets(versions), _DAYS_COMPARED))

    def _list_versions(self, project: str, pattern: str) -> dict[str, Wheel]:
        """Newest first. A torch without the suffix could be any variant's."""
        is_bare = project != "torch" or self.shelf.platform.startswith("macos")
        wheels = {
            each.version: each
            for each in self.shelf.wheels(project)
            if re.fullmatch(pattern, torch.strip_variant(each.version))
            and (is_bare or "+" in each.version)
        }
        return dict(sorted(wheels.items(), key=lambda pair: parse_version(pair[0]), reverse=True))

    def _build_matched_sets(self, versions: list[str]) -> Iterator[Build]:
        shelf = self.shelf
        for version in versions:
            relative = torch.find_nearest(version, shelf.variant, shelf.platform)
            vision, is_vision_sure = self._find_companion("torchvision", version)
            if relative is None or vision is None:
                continue
            audio, is_audio_sure = self._find_companion("torchaudio", version)
            floors = [each.floor for each in shelf.wheels("torch") if each.version == version]
            doubts = {
                "companions": not (is_vision_sure and is_audio_sure),
                "kernels": bool(relative.cuda),
            }
            build = replace(
                relative,
                variant=shelf.variant,
                torch=version,
                torchvision=vision,
                torchaudio=audio,
                pypi=(),
                floor=min(filter(None, floors), key=parse_version, default=relative.floor),
                unconfirmed=tuple(fact for fact, is_doubted in doubts.items() if is_doubted),
            )
            yield shelf.confirm(build)

    def _find_companion(self, project: str, torch_version: str) -> tuple[str | None, bool]:
        """Its version, and whether its own metadata says so."""
        from packaging.specifiers import SpecifierSet

        candidates = self._list_candidates(project, torch_version)
        try:
            for version, wheel in candidates.items():
                requirement = SpecifierSet(self.shelf.index.torch_requirement(wheel))
                if requirement.contains(torch_version, prereleases=True):
                    return version, True
        except Problem:
            if not self.may_guess:
                raise
            return next(iter(candidates)), False
        return None, True

    def _list_candidates(self, project: str, torch_version: str) -> dict[str, Wheel]:
        """Likeliest first. A nightly companion often names the torch of the day before its own."""
        built = parse_nightly_date(torch_version)
        if built:
            dated = reversed(self._list_versions(project, r"[\d.]+\.dev\d{8}").items())
            return {
                version: wheel
                for version, wheel in dated
                if built <= (parse_nightly_date(version) or date.min) <= built + _COMPANION_LAG
            }
        major, minor, *_ = release = parse_version(torch.strip_variant(torch_version))
        in_step = (0, minor + _VISION_LEAD, release[2]) if project == "torchvision" else release
        released = list(self._list_versions(project, r"\d+\.\d+\.\d+").items())
        released.sort(
            key=lambda pair: major != 2 or parse_version(torch.strip_variant(pair[0])) != in_step
        )
        return dict(released[:_RELEASES_COMPARED])
