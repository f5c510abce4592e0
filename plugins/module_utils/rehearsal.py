"""Try the planned apt work in a scratch apt, so that the plan is exact and nothing has changed."""

from typing import Dict, Sequence

from . import conflicts, files, packages, probe, repository, repository_key, toolkit
from .expansion import Resolver
from .problem import Json
from .scratch_apt import ScratchApt, scratch_apt


def rehearse(
    series: str,
    wanted_repository: Json,
    stale_sources: Sequence[Json],
    removals: Sequence[str],
    build_deps: Sequence[str],
    toolkit_versions: Dict[str, str],
    build_deps_versions: Dict[str, str],
) -> Json:
    """What apt would install for the `toolkit` and for `build_deps`, with the sizes.

    The `complaints` are apt's, of other sources.
    """
    now = probe.observe_system()
    evidence = conflicts.after_removing(now, removals, [])
    result: Json = {"toolkit": None, "build_deps": None, "complaints": []}
    with scratch_apt(stale_sources) as scratch:
        enable(scratch, evidence, wanted_repository)
        has_toolkit_work = toolkit.needs_apt(evidence, series, toolkit_versions)
        if not (has_toolkit_work or build_deps):
            scratch.apt.require_readable_sources()
            return result
        result["complaints"] = complaints = scratch.update()
        versions = {**toolkit_versions, **build_deps_versions}
        apt = scratch.apt.pinned(versions)
        resolver = Resolver(apt, now["dpkg"]["installed"], removals, complaints, versions)
        installs: Dict[str, str] = {}
        first = []
        if has_toolkit_work:
            work = toolkit.apt_work(resolver, evidence, series, list(toolkit_versions))
            first = work["install"]
            installs = resolver.require(first, work["reinstall"])
            result["toolkit"] = {**work, **apt.weigh(installs)}
        if build_deps:
            together = resolver.require([*first, *build_deps])
            more = {name: version for name, version in together.items() if name not in installs}
            result["build_deps"] = apt.weigh(more)
    return result


def enable(scratch: ScratchApt, evidence: Json, wanted: Json) -> None:
    has_key = repository.has_key(evidence, wanted)
    key = files.read_bytes(wanted["keyring"]) if has_key else repository_key.fetch(wanted)
    keyring = scratch.put(wanted["keyring"], key or b"")
    for file in wanted["files"]:
        scratch.put(file["path"], files.encode(file["text"]))
    # Other sources may name the same keyring, and apt insists that doubles agree on it.
    scratch.redirect(wanted["keyring"], keyring)
    packages.refresh(scratch.apt, scratch.root + wanted["source"])
