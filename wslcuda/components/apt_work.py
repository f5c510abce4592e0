"""Find out what apt has to do for the toolkits and the headers, and have the host simulate it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from wslcuda.components import steps
from wslcuda.hosts.link import Link
from wslcuda.target import Problem
from wslcuda.target.apt import distro_packages, package_names
from wslcuda.target.nvidia import conflicts, repository, toolkit, toolkit_state

if TYPE_CHECKING:
    from wslcuda.target.apt.apt_resolver import Selection
    from wslcuda.target.facts.probe import Facts
    from wslcuda.target.nvidia.apt_simulation import SimulatedInstall
    from wslcuda.target.nvidia.local_installer import Installer

# Each one is a simulation, and so takes some seconds.
_MAX_FALLBACK_REPOSITORIES = 3


@dataclass(frozen=True)
class AptWork:
    """The facts tell the first fields. apt's simulation adds `removals` and those after it."""

    facts: "Facts"
    every_series: list[str]
    """The series of torch comes first. It is empty where the toolkit goes into a home."""
    is_slim: bool
    mirror: str | None
    key: str | None
    installer: "Installer | None"
    repositories: list[repository.Repository]
    conflicts: conflicts.Conflicts
    build_deps: list[str]
    toolkit_versions: dict[str, str]
    build_deps_versions: dict[str, str]
    removals: list[str] = field(default_factory=list)
    installs: "dict[str, SimulatedInstall]" = field(default_factory=dict)
    """What apt would install for each series, for "build_deps", and for the "installer"."""
    complaints: list[str] = field(default_factory=list)
    """What apt says of the host's other sources."""
    fallbacks: dict[str, str] = field(default_factory=dict)
    """The repository to borrow from, for each series that its own has turned out to lack."""

    @property
    def facts_after_purge(self) -> "Facts":
        return conflicts.predict_removal(self.facts, self.removals, self.conflicts["folders"])

    @property
    def missing_build_deps(self) -> list[str]:
        installed = self.facts_after_purge["dpkg"]["installed"]
        return distro_packages.list_missing(self.build_deps, self.build_deps_versions, installed)

    @property
    def needs_install(self) -> bool:
        facts, locked = (
            self.facts_after_purge,
            dict.fromkeys(self.every_series[:1], self.toolkit_versions),
        )
        return bool(
            any(
                toolkit.needs_apt(facts, series, locked.get(series, {}))
                for series in self.every_series
            )
            or self.missing_build_deps
            or any(
                steps.list_repository_steps("cuda_repo", self.facts, wanted)
                for wanted in self.repositories
            )
        )

    @property
    def needs_apt(self) -> bool:
        return bool(self.conflicts["packages"]) or self.needs_install

    @property
    def packages_afterwards(self) -> dict[str, str]:
        packages = dict(self.facts_after_purge["dpkg"]["installed"])
        for install in self.installs.values():
            packages.update(install["versions"])
        return packages

    @property
    def selections(self) -> "dict[str, Selection]":
        return {
            series: selection
            for series in self.every_series
            if series in self.installs and (selection := self.installs[series].get("selection"))
        }


def simulate(work: AptWork, link: Link) -> AptWork:
    """Return the work with what the host's apt says that it would remove and install."""
    if packages := work.conflicts["packages"]:
        from wslcuda.target.nvidia import purge

        is_wsl = bool(work.facts["system"]["wsl"])
        removals = link.call(purge.simulate_removal, packages=packages, wsl=is_wsl)
        work = replace(work, removals=removals)
    return _simulate_with_fallbacks(work, link) if work.needs_install else work


def estimate(work: AptWork) -> AptWork:
    """Return the work with a guess in place of the simulation, for a host with no apt to ask."""
    work = replace(work, removals=work.conflicts["packages"])
    facts = work.facts_after_purge
    installs = {series: _estimate_install(facts, series) for series in work.every_series}
    return replace(work, installs=installs)


def _estimate_install(facts: "Facts", series: str) -> "SimulatedInstall":
    missing = []
    if not toolkit_state.is_installed(facts, series):
        missing.append(package_names.add_series("cuda-toolkit", series))
    if toolkit_state.may_need_gcc(facts, series):
        missing.append("a g++ for nvcc")
    return {
        "install": missing,
        "reinstall": toolkit_state.list_damaged_packages(facts, series),
        "versions": {},
        "download_bytes": 0,
        "disk_bytes": 0,
    }


def _simulate_with_fallbacks(work: AptWork, link: Link) -> AptWork:
    try:
        return _simulate_install(work, link)
    except Problem as problem:
        for fallback in _list_fallbacks(work, problem):
            with contextlib.suppress(Problem):
                return _simulate_with_fallbacks(fallback, link)
        raise


def _simulate_install(work: AptWork, link: Link) -> AptWork:
    from wslcuda.target.nvidia import apt_simulation

    result = link.call(
        apt_simulation.simulate,
        every_series=work.every_series,
        repositories=work.repositories,
        installer=work.installer,
        stale_sources=work.conflicts["sources"],
        removals=work.removals,
        build_deps=work.missing_build_deps,
        toolkit_versions=work.toolkit_versions,
        build_deps_versions=work.build_deps_versions,
        is_slim=work.is_slim,
    )
    installs, complaints = apt_simulation.split(result)
    return replace(work, installs=installs, complaints=complaints)


def _list_fallbacks(work: AptWork, problem: Problem) -> Iterator[AptWork]:
    """Yield the work with each other repository that may have the series which apt did not find."""
    series = problem.details.get("series")
    if problem.code != "no-such-cuda-toolkit" or series is None or series in work.fallbacks:
        return
    system = work.facts["system"]
    asked = repository.choose_name(system, series)
    others = [name for name in repository.list_offering(system, series) if name != asked]
    for name in others[:_MAX_FALLBACK_REPOSITORIES]:
        fallbacks = work.fallbacks | {series: name}
        repositories = repository.resolve_all(
            work.facts, work.every_series, work.mirror, work.key, bool(work.installer), fallbacks
        )
        yield replace(work, repositories=repositories, fallbacks=fallbacks)
