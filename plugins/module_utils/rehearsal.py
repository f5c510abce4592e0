"""Try the planned apt work in a scratch apt, so that the plan is exact and nothing has changed."""

from typing import Dict, Optional, Sequence

from . import conflicts, files, packages, probe, repository, repository_key, toolkit, toolkit_state
from .expansion import Resolver
from .problem import Json
from .scratch_apt import ScratchApt, scratch_apt


def rehearse(
    series: str,
    wanted_repository: Json,
    stale_sources: Sequence[Json],
    removals: Sequence[str],
    build_deps: Sequence[str],
) -> Json:
    """What apt would install for the `toolkit` and for `build_deps`, with the sizes."""
    now = probe.observe_system()
    evidence = conflicts.after_removing(now, removals, [])
    result: Dict[str, Optional[Json]] = {"toolkit": None, "build_deps": None}
    with scratch_apt(stale_sources) as scratch:
        enable(scratch, evidence, wanted_repository)
        has_toolkit_work = toolkit_state.needs_apt(evidence, series)
        if not (has_toolkit_work or build_deps):
            scratch.apt.require_readable_sources()
            return result
        resolver = Resolver(scratch.apt, now["dpkg"]["installed"], removals, scratch.update())
        installs: Dict[str, str] = {}
        first = []
        if has_toolkit_work:
            work = toolkit.apt_work(resolver, evidence, series)
            first = work["install"]
            installs = resolver.require(first, work["reinstall"])
            result["toolkit"] = {**work, **scratch.apt.weigh(installs)}
        if build_deps:
            together = resolver.require([*first, *build_deps])
            more = {name: version for name, version in together.items() if name not in installs}
            result["build_deps"] = scratch.apt.weigh(more)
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
