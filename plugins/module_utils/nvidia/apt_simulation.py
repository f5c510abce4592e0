"""Try the planned apt work in a scratch apt, so that the plan is exact and nothing has changed."""

from typing import Dict, List, Optional, Sequence

from ..apt import distro_packages, package_names
from ..apt.apt_resolver import Resolver
from ..apt.apt_sandbox import Sandbox, open_sandbox
from ..base import files
from ..base.problem import Json
from . import conflicts, local_installer, repository, repository_key, system_facts, toolkit


def simulate(
    every_series: List[str],
    repositories: List[Json],
    installer: Optional[Json],
    stale_sources: Sequence[Json],
    removals: Sequence[str],
    build_deps: Sequence[str],
    toolkit_versions: Dict[str, str],
    build_deps_versions: Dict[str, str],
) -> Json:
    """What apt would install for each series and for `build_deps`, with the sizes.

    The `complaints` are apt's, of other sources. `toolkit_versions` are the first series'.
    """
    now = system_facts.observe()
    evidence = conflicts.predict_removal(now, removals, [])
    result: Json = {"complaints": []}
    locks = {every_series[0]: toolkit_versions}
    with open_sandbox(stale_sources) as scratch:
        unseen = None
        for each in repositories:
            if installer and each["local"] and not repository.is_unpacked(evidence, each["local"]):
                result["installer"] = _enable_installer(scratch, installer, each)
                unseen = each["local"] if result["installer"]["is_unseen"] else None
            else:
                enable(scratch, evidence, each)
        busy = [s for s in every_series if toolkit.needs_apt(evidence, s, locks.get(s, {}))]
        if not (busy or build_deps):
            scratch.apt.require_readable_sources()
            return result
        result["complaints"] = complaints = scratch.update()
        versions = {**toolkit_versions, **build_deps_versions}
        apt = scratch.apt.pin_versions(versions)
        resolver = Resolver(apt, now["dpkg"]["installed"], removals, complaints, versions)
        names: List[str] = []
        counted: Dict[str, str] = {}

        def weigh(more: Sequence[str], reinstall: Sequence[str] = ()) -> Json:
            names.extend(more)
            new = {k: v for k, v in resolver.require(names, reinstall).items() if k not in counted}
            counted.update(new)
            return apt.measure(new)

        for series in busy:
            nothing: Optional[Json] = {"packages": []} if series == unseen else None
            work = toolkit.plan_apt_work(
                resolver, evidence, series, list(locks.get(series, {})), nothing
            )
            work["install"] = [name for name in work["install"] if name not in names]
            result[series] = {**work, **weigh(work["install"], work["reinstall"])}
            if work["selection"] and nothing:
                root = package_names.add_series("cuda-toolkit", series)
                result[series].update(selection=None, install=[root, *work["install"]])
        if build_deps:
            result["build_deps"] = weigh(build_deps)
    return result


def enable(scratch: Sandbox, evidence: Json, wanted: Json) -> None:
    if repository.has_key(evidence, wanted):
        key = files.read_bytes(wanted["keyring"]) or b""
    else:
        key = (
            local_installer.read_key(wanted["name"])
            if wanted["local"]
            else repository_key.fetch(wanted)
        )
    add(scratch, wanted, key)


def add(scratch: Sandbox, wanted: Json, key: bytes) -> None:
    keyring = scratch.put(wanted["keyring"], key)
    for file in wanted["files"]:
        scratch.put(file["path"], files.encode(file["text"]))
    # Other sources may name the same keyring, and apt insists that doubles agree on it.
    scratch.redirect(wanted["keyring"], keyring)
    distro_packages.refresh(scratch.apt, scratch.root + wanted["source"])


def _enable_installer(scratch: Sandbox, installer: Json, wanted: Json) -> Json:
    folder = scratch.root + "/installer"
    found = local_installer.simulate(installer, wanted["local"], folder)
    key = found.pop("key")
    if key:
        source = repository.build_source_file({**wanted, "url": f"file:{folder}/"})
        add(scratch, {**wanted, "files": [*wanted["files"], source]}, key)
    else:
        for file in wanted["files"]:
            scratch.put(
                file["path"], files.encode(file["text"]) * (file["path"] != wanted["source"])
            )
    return {**found, "versions": {}, "is_unseen": not key}
