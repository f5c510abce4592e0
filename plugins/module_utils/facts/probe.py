"""Gather the facts about a host. It changes nothing and needs no root."""

import os
import shutil
import sys
from typing import Dict, List, Optional

from ..base import as_user, background, files, host_lock, layout, system
from ..base.system import Owner
from ..base.typed import TypedDict
from ..envs import venv_state
from ..envs.states import CondaState, LibtorchState, VenvState
from ..installers import pythons
from ..installers.wheel_names import WheelFacts
from ..nvidia import nvidia_smi, system_facts
from ..state import projects, record
from ..toolchain import store

FORMAT = 1
# Longer than conda is given to say where its environments are.
_DESTINATIONS_LIMIT_S = 150


class Disk(TypedDict):
    device: int
    free_bytes: int


class _Toolchains(TypedDict, total=False):
    toolchains: List[store.Folder]  # An older snapshot lacks it.


class _OwnerFacts(_Toolchains):
    record: record.Record
    pythons: List[pythons.Python]
    environments: List[VenvState]
    disks: Dict[str, Disk]


class _Destinations(TypedDict, total=False):
    conda: Optional[CondaState]
    libtorch: Optional[LibtorchState]
    wheel_files: Dict[str, WheelFacts]


class _Facts(system_facts.SystemFacts, _OwnerFacts, _Destinations):
    owner: Owner
    nvidia_smi: Optional[nvidia_smi.SmiOutput]


class Facts(_Facts, total=False):
    """These are all the facts that a plan is made from. A snapshot holds them too."""

    format: int
    is_busy: bool  # Whether a run holds the host's lock.


def observe(
    user: Optional[str] = None,
    venv: Optional[str] = None,
    python: Optional[str] = None,
    conda_name: Optional[str] = None,
    libtorch_path: Optional[str] = None,
    wheels: Optional[List[str]] = None,
) -> Facts:
    """Return the facts about this host and one of its users.

    `venv` and `python` are paths to look at, besides the usual and the remembered ones. If any of
    the last three is given, the facts also have `conda`, `libtorch` and `wheel_files`.
    """
    owner = system.find_owner(user)
    # These two fork, so they come before any thread.
    owner_facts = as_user.call(owner, _observe_owner, owner, venv, python)
    destinations = _observe_destinations(owner, conda_name, libtorch_path, wheels or [])
    smi = background.start(nvidia_smi.observe)
    folders = ["/usr", "/var/cache"] if system.IS_LINUX else []
    return {
        "format": FORMAT,
        **system_facts.observe(),
        **owner_facts,
        "owner": owner,
        "disks": {**{path: _observe_disk(path) for path in folders}, **owner_facts["disks"]},
        "is_busy": host_lock.is_held(),
        "nvidia_smi": smi(),
        **destinations,
    }


def _observe_owner(owner: Owner, venv: Optional[str], python: Optional[str]) -> _OwnerFacts:
    remembered = record.read(owner)
    venvs = set(record.list_environments(owner, remembered))
    if venv:
        venvs.add(system.expand_path(venv, owner))
    return {
        "record": remembered,
        "pythons": pythons.observe(owner, python),
        "environments": [_observe_environment(path, owner) for path in sorted(venvs)],
        "toolchains": store.observe(owner["home"]),
        "disks": {path: _observe_disk(path) for path in {owner["home"], *venvs}},
    }


def _observe_destinations(
    owner: Owner, conda_name: Optional[str], libtorch_path: Optional[str], wheels: List[str]
) -> _Destinations:
    if not (conda_name or libtorch_path or wheels):
        return {}
    # Slow to import. And not in the child, whose user may be unable to read our files.
    from ..envs import conda, libtorch
    from ..installers import wheel_files

    def observe_as_owner() -> _Destinations:
        # It runs their conda. Root has forked by now, so this only sets HOME or refuses a stranger.
        system.become(owner)
        folder = system.expand_path(libtorch_path, owner) if libtorch_path else None
        return {
            "conda": conda.observe(conda_name, owner) if conda_name else None,
            "libtorch": libtorch.observe(folder) if folder else None,
            "wheel_files": {source: wheel_files.observe(source, owner) for source in wheels},
        }

    return as_user.call(owner, observe_as_owner, limit_s=_DESTINATIONS_LIMIT_S)


def _observe_environment(path: str, owner: Owner) -> VenvState:
    state = venv_state.observe(path)
    state["project"] = projects.find_for_environment(path, owner["home"])
    if sys.platform == "darwin" and state["state"] == "venv":  # Only a run tells of Rosetta.
        python = pythons.describe(layout.get_python(path))
        state["is_emulated"] = python["is_emulated"] if python else None
    return state


def _observe_disk(path: str) -> Disk:
    existing = files.find_nearest_existing(path)
    return {"device": os.stat(existing).st_dev, "free_bytes": shutil.disk_usage(existing).free}
