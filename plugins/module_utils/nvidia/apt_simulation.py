"""Simulate the planned apt work in a sandbox, so that the plan is exact and nothing changes."""

from typing import Dict, List, Optional, Sequence, Set, Tuple, Union

from ..apt import apt_resolver, distro_packages, package_names
from ..apt.apt_get import InstallSize
from ..apt.apt_resolver import Resolver, Selection
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..apt.apt_sources import Entry
from ..base import files
from . import conflicts, local_installer, repository, repository_key, system_facts, toolkit
from .local_installer import Installer
from .repository import AptSource, Repository
from .system_facts import SystemFacts


class SimulatedInstall(InstallSize, total=False):
    # A toolkit has these.
    selection: Optional[Selection]
    install: List[str]
    reinstall: List[str]
    saved: InstallSize  # What a slim one leaves out.
    # The local installer has this: whether it is yet to be downloaded, so its parts are unknown.
    is_unseen: bool


# Its keys are the series, "installer", "build_deps" and "complaints". `split` takes it apart.
Result = Dict[str, Union[SimulatedInstall, List[str]]]


def split(result: Result) -> Tuple[Dict[str, SimulatedInstall], List[str]]:
    """Return the installs of a result by name, and apt's complaints about other sources."""
    installs = {name: part for name, part in result.items() if not isinstance(part, list)}
    complaints = result["complaints"]
    assert isinstance(complaints, list)
    return installs, complaints


def simulate(
    every_series: List[str],
    repositories: List[Repository],
    installer: Optional[Installer],
    stale_sources: Sequence[Entry],
    removals: Sequence[str],
    build_deps: Sequence[str],
    toolkit_versions: Dict[str, str],
    build_deps_versions: Dict[str, str],
    is_slim: bool = False,
) -> Result:
    """Return what apt would install for each series and for `build_deps`, with the sizes.

    `toolkit_versions` are those of the first series.
    """
    now = system_facts.observe()
    evidence = conflicts.predict_removal(now, removals, [])
    result: Result = {"complaints": []}
    locks = dict.fromkeys(every_series[:1], toolkit_versions)
    with open_sandbox(stale_sources) as sandbox:
        unseen_series = None
        for repo in repositories:
            local_series = repo["local"]
            if installer and local_series and not repository.is_unpacked(evidence, local_series):
                result["installer"] = part = _enable_installer(
                    sandbox, installer, repo, local_series
                )
                unseen_series = local_series if part["is_unseen"] else None
            else:
                enable(sandbox, evidence, repo)
        pending = [
            series
            for series in every_series
            if toolkit.needs_apt(evidence, series, locks.get(series, {}))
        ]
        if not (pending or build_deps):
            sandbox.apt.require_readable_sources()
            return result
        result["complaints"] = complaints = sandbox.update()
        versions = {**toolkit_versions, **build_deps_versions}
        apt = sandbox.apt.pin_versions(versions)
        tally = _Tally(Resolver(apt, now["dpkg"]["installed"], removals, complaints, versions))
        for series in pending:
            locked = list(locks.get(series, {}))
            result[series] = tally.add_toolkit(
                evidence, series, locked, series == unseen_series, is_slim
            )
        if build_deps:
            result["build_deps"] = tally.add(build_deps)
    return result


class _Tally:
    """A tally simulates installs on top of each other, so that no package is counted twice."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._names: List[str] = []
        self._counted: Set[str] = set()

    def add(self, names: Sequence[str], reinstall: Sequence[str] = ()) -> SimulatedInstall:
        self._names.extend(names)
        versions = self._resolver.require(self._names, reinstall)
        new = {name: version for name, version in versions.items() if name not in self._counted}
        self._counted.update(new)
        size = self._resolver.apt.measure(new)
        return {
            "versions": new,
            "download_bytes": size["download_bytes"],
            "disk_bytes": size["disk_bytes"],
        }

    def add_toolkit(
        self,
        facts: SystemFacts,
        series: str,
        locked: Sequence[str],
        is_unseen: bool,
        is_slim: bool,
    ) -> SimulatedInstall:
        """Add a toolkit. If its installer `is_unseen`, apt can be asked only about the gcc."""
        nothing: Selection = {"packages": [], "left_out": {}}
        work = toolkit.plan_apt_work(
            self._resolver, facts, series, locked, nothing if is_unseen else None, is_slim
        )
        install = [name for name in work["install"] if name not in self._names]
        part = self.add(install, work["reinstall"])
        selection = work["selection"]
        if selection and is_unseen:
            selection, install = None, [package_names.add_series("cuda-toolkit", series), *install]
        elif selection and is_slim:
            part["saved"] = self._measure_rest(series)
        return {**part, "selection": selection, "install": install, "reinstall": work["reinstall"]}

    def _measure_rest(self, series: str) -> InstallSize:
        """Return what the whole toolkit would add to what is counted."""
        whole = self._resolver.simulate(apt_resolver.select(self._resolver, series)["packages"])
        rest = {name: new for name, new in whole.installs.items() if name not in self._counted}
        return self._resolver.apt.measure(rest)


def enable(sandbox: Sandbox, facts: SystemFacts, repo: Repository) -> None:
    """Add a repository to the sandbox, with the host's copy of its key if there is one."""
    if repository.has_key(facts, repo):
        key = files.read_bytes(repo["keyring"]) or b""
    elif repo["local"]:
        key = local_installer.read_key(repo["name"])
    else:
        key = repository_key.fetch(repo)
    add(sandbox, repo, key)


def add(sandbox: Sandbox, source: AptSource, key: bytes) -> None:
    """Write a source's key and files into the sandbox, and fetch its package list."""
    keyring = sandbox.put(source["keyring"], key)
    for file in source["files"]:
        sandbox.put(file["path"], files.encode(file["text"]))
    # Other sources may name the same keyring, and apt insists that doubles agree on it.
    sandbox.redirect(source["keyring"], keyring)
    distro_packages.refresh(sandbox.apt, sandbox.root + source["source"])


def _enable_installer(
    sandbox: Sandbox, installer: Installer, repo: Repository, series: str
) -> SimulatedInstall:
    folder = sandbox.root + "/installer"
    preview = local_installer.simulate(installer, series, folder)
    if preview.key:
        unpacked: Repository = {**repo, "url": f"file:{folder}/"}
        unpacked["files"] = [*repo["files"], repository.build_source_file(unpacked)]
        add(sandbox, unpacked, preview.key)
    else:
        for file in repo["files"]:
            is_source = file["path"] == repo["source"]
            sandbox.put(file["path"], b"" if is_source else files.encode(file["text"]))
    return {
        "download_bytes": preview.download_bytes,
        "disk_bytes": preview.disk_bytes,
        "versions": {},
        "is_unseen": not preview.key,
    }
