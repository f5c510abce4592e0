"""Gather the facts about a host's packages, sources, driver and toolkits."""

from typing import Dict, List, Optional

from ..apt import apt_sources, dpkg
from ..base import background, files, system
from . import driver_state, toolkit_state


class BasicFacts(toolkit_state.ToolkitFacts):
    """These are the facts that can be had without reading apt's sources."""

    driver: driver_state.Hardware


class _SystemFacts(BasicFacts):
    sources: apt_sources.Sources
    repository_files: Dict[str, files.FileInfo]


class SystemFacts(_SystemFacts, total=False):
    driver_vendor: Optional[str]  # nvidia or distro.


def observe() -> SystemFacts:
    if not system.IS_LINUX:
        basics = observe_basics()
        return {
            "system": basics["system"],
            "dpkg": basics["dpkg"],
            "driver": basics["driver"],
            "toolkits": basics["toolkits"],
            "sources": {"entries": [], "trusted": {}, "keyrings": {}},
            "repository_files": {},
        }
    # `pick` does without these.
    from ..apt import apt_lock
    from . import driver_vendor, repository

    wait_for_basics = background.start(observe_basics)
    sources, repository_files = apt_sources.observe(), repository.observe()
    holder, basics = apt_lock.find_holder(), wait_for_basics()
    basics["dpkg"]["locked_by"] = holder
    return {
        **basics,
        "sources": sources,
        "repository_files": repository_files,
        "driver_vendor": None if basics["system"]["wsl"] else driver_vendor.find(basics["dpkg"]),
    }


def observe_basics() -> BasicFacts:
    if not system.IS_LINUX:
        return describe_without_apt(system.observe_desktop(), toolkit_state.observe_desktop())
    wait_for_dpkg = background.start(dpkg.observe)
    return {
        "system": system.observe(),
        "driver": driver_state.observe(),
        "toolkits": toolkit_state.observe(),
        "dpkg": wait_for_dpkg(),
    }


def describe_without_apt(
    described: system.SystemInfo, toolkits: List[toolkit_state.Toolkit]
) -> BasicFacts:
    """Return the facts of Windows, macOS or a described machine, which have no packages."""
    return {
        "system": described,
        "dpkg": {"installed": {}, "nvidia": {}, "interrupted": False, "unfinished": {}},
        "driver": {"pci_ids": [], "has_nvswitch": False, "awaits_reboot": False},
        "toolkits": {"found": toolkits, "default": None, "selections": {}, "profile": None},
    }
