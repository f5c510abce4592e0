"""Gather the facts about a host's packages, sources, driver and toolkits."""

from typing import List

from ..apt import dpkg
from ..base import background, system
from ..base.problem import Json
from . import driver_state, toolkit_state


def observe() -> Json:
    if not system.IS_LINUX:
        no_sources: Json = {"entries": [], "trusted": {}, "keyrings": {}}
        return {**observe_basics(), "sources": no_sources, "repository_files": {}}
    from ..apt import apt_lock, apt_sources
    from . import (
        driver_vendor,
        repository,  # `pick` does without them.
    )

    glanced = background.start(observe_basics)
    apts = {"sources": apt_sources.observe(), "repository_files": repository.observe()}
    holder, found = apt_lock.find_holder(), glanced()
    vendor = None if found["system"]["wsl"] else driver_vendor.find(found["dpkg"])
    packages = {**found["dpkg"], "locked_by": holder}
    return {**found, **apts, "dpkg": packages, "driver_vendor": vendor}


def observe_basics() -> Json:
    if not system.IS_LINUX:
        return describe_without_apt(system.observe_desktop(), toolkit_state.observe_desktop())
    packages = background.start(dpkg.observe)
    return {
        "system": system.observe(),
        "driver": driver_state.observe(),
        "toolkits": toolkit_state.observe(),
        "dpkg": packages(),
    }


def describe_without_apt(described: Json, toolkits: List[Json]) -> Json:
    return {
        "system": described,
        "dpkg": {"installed": {}, "nvidia": {}, "interrupted": False, "unfinished": {}},
        "driver": {"pci_ids": [], "has_nvswitch": False, "awaits_reboot": False},
        "toolkits": {"found": toolkits, "default": None, "selections": {}, "profile": None},
    }
