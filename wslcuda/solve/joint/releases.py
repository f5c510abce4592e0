"""List a package's releases with the day of each, which its metadata omits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wslcuda.catalog import python_tags
from wslcuda.hosts.link import Link
from wslcuda.target.installers import wheel_reading
from wslcuda.target.installers.wheel_reading import File, Module


@dataclass
class Release:
    version: Version
    day: str
    wheels: dict[str, str] = field(default_factory=dict)
    """The URL of each wheel for this system, by its Python and ABI, such as cp310-cp310."""
    source: str | None = None

    def find_wheel(self, python: str | None = None) -> str | None:
        fitting = (
            url
            for tag, url in self.wheels.items()
            if not python or python_tags.is_compatible([tag], python)
        )
        return next(fitting, None)

    @property
    def url(self) -> str:
        """The file to look into. It is empty if there is none for this system."""
        return self.find_wheel() or self.source or ""


@dataclass
class PackageIndex:
    """This asks PyPI, or its mirror, for no page and no module twice."""

    link: Link
    url: str
    platforms: str
    """A pattern for the platform tags of the host's wheels."""
    _releases: dict[str, list[Release] | None] = field(default_factory=dict)
    _modules: dict[tuple[str, str], Module | None] = field(default_factory=dict)

    def list_releases(self, names: Iterable[str]) -> dict[str, list[Release] | None]:
        """Return each package's final releases, the oldest first; or None if it has no page."""
        asked = sorted(set(names))
        if new := [name for name in asked if name not in self._releases]:
            listed = self.link.call(wheel_reading.list_files, index=self.url, names=new)
            for name, files in listed.items():
                self._releases[name] = None if files is None else _group(files, self.platforms)
        return {name: self._releases[name] for name in asked}

    def find_release(self, name: str, version: str) -> Release | None:
        listed, public = self.list_releases([name])[name] or [], Version(version).public
        return next((each for each in listed if each.version == Version(public)), None)

    def read_modules(self, wanted: Iterable[tuple[str, str]]) -> list[Module | None]:
        """Read modules, each given by a file's URL and a dotted name."""
        asked = list(wanted)
        if new := [pair for pair in dict.fromkeys(asked) if pair not in self._modules]:
            found = self.link.call(wheel_reading.read_modules, wanted=list(map(list, new)))
            self._modules.update(zip(new, found, strict=True))
        return [self._modules[pair] for pair in asked]


def _group(files: list[File], platforms: str) -> list[Release]:
    releases: dict[Version, Release] = {}
    for file in files:
        name, is_wheel = file["name"], file["name"].endswith(".whl")
        if is_wheel and not (name.endswith("-any.whl") or re.search(platforms, name)):
            continue
        try:
            version = (parse_wheel_filename if is_wheel else parse_sdist_filename)(name)[1]
        except ValueError:
            continue
        release = releases.setdefault(version, Release(version, file["day"]))
        release.day = min(release.day, file["day"])
        if is_wheel:
            pythons, abi = name.split("-")[-3:-1]
            release.wheels |= {f"{python}-{abi}": file["url"] for python in pythons.split(".")}
        elif name.endswith(".tar.gz"):
            release.source = file["url"]
    return [releases[version] for version in sorted(releases) if not version.is_prerelease]
