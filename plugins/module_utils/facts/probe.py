"""Gather the facts about a host. It changes nothing and needs no root."""

import os
import shutil
import sys
from typing import Dict, List, Optional

from ..base import as_user, background, files, host_lock, layout, system
from ..base.system import Owner
from ..base.typed import TypedDict
from ..envs import image, venv_state
from ..envs.states import CondaState, LibtorchState, VenvState
from ..envs.venv_options import Image
from ..installers import pythons, uv_cache
from ..installers.wheel_names import WheelFacts
from ..nvidia import nvidia_smi, system_facts
from ..state import projects, record
from ..toolchain import selection, store
from . import cluster

FORMAT = 1
# Longer than conda is given to say where its environments are.
_DESTINATIONS_LIMIT_S = 150


class _Disk(TypedDict):
    device: int
    free_bytes: int


class Disk(_Disk, total=False):
    has_quota: bool  # Whether that is what limits `free_bytes`.


class _Toolchains(TypedDict, total=False):
    """An older snapshot lacks these."""

    toolchains: List[store.Folder]
    images: List[Image]
    has_compiler: bool
    cache: str  # The folder of uv's cache, which is among the disks.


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
    slurm: str  # What sinfo lists, on a host that has no GPU itself.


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
        "disks": {**{path: _observe_disk(path, {}) for path in folders}, **owner_facts["disks"]},
        "is_busy": host_lock.is_held(),
        "nvidia_smi": smi(),
        "slurm": cluster.list_nodes(smi()),
        **destinations,
    }


def _observe_owner(owner: Owner, venv: Optional[str], python: Optional[str]) -> _OwnerFacts:
    remembered = record.read(owner)
    venvs = set(record.list_environments(owner, remembered))
    if venv:
        venvs.add(system.expand_path(venv, owner))
    environments = [_observe_environment(path, owner) for path in sorted(venvs)]
    cache = uv_cache.find_folder() if owner["is_caller"] else owner["home"] + "/.cache/uv"
    quotas = cluster.read_quotas()
    facts: _OwnerFacts = {
        "record": remembered,
        "pythons": pythons.observe(owner, python),
        "environments": environments,
        "toolchains": store.observe(owner["home"]),
        "has_compiler": selection.has_default_compiler(),
        "disks": {path: _observe_disk(path, quotas) for path in {owner["home"], *venvs}},
    }
    if quotas:
        facts["cache"], facts["disks"][cache] = cache, _observe_disk(cache, quotas)
    in_use = [state["layer"]["python"] for state in environments if "layer" in state]
    images = image.observe(in_use) if system.IS_LINUX and (venv or in_use) else []
    return {**facts, "images": images} if images else facts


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


def _observe_disk(path: str, quotas: Dict[int, int]) -> Disk:
    existing = files.find_nearest_existing(path)
    device, free = os.stat(existing).st_dev, shutil.disk_usage(existing).free
    if quotas.get(device, free) < free:
        return {"device": device, "free_bytes": quotas[device], "has_quota": True}
    return {"device": device, "free_bytes": free}
