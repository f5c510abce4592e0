"""Find matched sets of nightlies. A companion often names the torch of the day before its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.solve.listing import Index, Wheel, listed_pythons
from wslcuda.target import numbers

_COMPANION_LAG = timedelta(days=2)
_DAYS_COMPARED = 3


def builds(index: Index, url: str, series: str, arch: str, wanted: str | None) -> list[Build]:
    """The last few matched sets, newest first, but those with torchaudio before those without."""
    recent = islice(_matched_sets(index, url, series, arch, wanted), _DAYS_COMPARED)
    return sorted(recent, key=lambda build: build.torchaudio is None)


def _matched_sets(
    index: Index, url: str, series: str, arch: str, wanted: str | None
) -> Iterator[Build]:
    torches, visions, audios = (
        [
            wheel
            for wheel in index.wheels(url, project)
            if _day(wheel.version) and wheel.version.endswith("+" + cuda.variant(series))
        ]
        for project in ("torch", "torchvision", "torchaudio")
    )
    for version in sorted({wheel.version for wheel in torches}, key=numbers, reverse=True):
        relative = torch.nearest(version, series, arch)
        if relative is None or not torch.matches(version, wanted):
            continue
        vision = _companion(index, visions, version)
        if vision is None:
            continue
        audio = _companion(index, audios, version)
        own = {wheel.python for wheel in torches if wheel.version == version and wheel.python}
        pythons = listed_pythons(visions, vision, sorted(own, key=numbers) or relative.pythons)
        with_audio = listed_pythons(audios, audio, pythons)
        yield replace(
            relative,
            torch=version,
            torchvision=vision,
            torchaudio=audio,
            cuda=series,
            pythons=pythons,
            no_audio=tuple(python for python in pythons if python not in with_audio),
            on_pypi=False,
            unconfirmed=("kernels",),
        )


def _companion(index: Index, wheels: Sequence[Wheel], torch_version: str) -> str | None:
    from packaging.specifiers import SpecifierSet

    day = _day(torch_version) or date.min
    by_version = {wheel.version: wheel for wheel in wheels}
    for version in sorted(by_version, key=lambda each: _day(each) or date.min):
        if day <= (_day(version) or date.min) <= day + _COMPANION_LAG:
            requirement = SpecifierSet(index.torch_requirement(by_version[version]))
            if requirement.contains(torch_version, prereleases=True):
                return version
    return None


def _day(version: str) -> date | None:
    match = re.search(r"\.dev(\d{4})(\d\d)(\d\d)", version)
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None
