"""The part of the probe that `pick` needs: nothing of apt's sources, or of earlier runs."""

from typing import List, Optional

from . import as_user, background, dpkg, driver_state, nvidia_smi, pythons, system, toolkit_state
from .problem import Json


def observe(python: Optional[str]) -> Json:
    """`python` is a path to look at."""
    owner = system.owner()
    found = as_user.call(owner, pythons.observe, owner, python)  # Before any thread.
    smi = background.start(nvidia_smi.observe)
    return {
        **of_system(),
        "owner": owner,
        "record": {},
        "pythons": found,
        "environments": [],
        "nvidia_smi": smi(),
    }


def of_system() -> Json:
    if not system.IS_LINUX:
        return without_apt(system.observe_desktop(), toolkit_state.observe_desktop())
    packages = background.start(dpkg.observe)
    return {
        "system": system.observe(),
        "driver": driver_state.observe(),
        "toolkits": toolkit_state.observe(),
        "dpkg": packages(),
    }


def without_apt(described: Json, toolkits: List[Json]) -> Json:
    return {
        "system": described,
        "dpkg": {"installed": {}, "nvidia": {}, "interrupted": False, "unfinished": {}},
        "driver": {"pci_ids": [], "has_nvswitch": False, "awaits_reboot": False},
        "toolkits": {"found": toolkits, "default": None, "selections": {}, "profile": None},
    }
