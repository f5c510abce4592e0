"""Gather the evidence about a host. It changes nothing and needs no root."""

import os
import shutil
import sys
from typing import Optional

from . import (
    apt_lock,
    apt_sources,
    as_user,
    background,
    driver_vendor,
    files,
    glance,
    host_lock,
    layout,
    nvidia_smi,
    projects,
    pythons,
    record,
    repository,
    system,
    venv_state,
)
from .problem import Json

FORMAT = 1


def observe_system() -> Json:
    if not system.IS_LINUX:
        no_sources: Json = {"entries": [], "trusted": {}, "keyrings": {}}
        return {**glance.of_system(), "sources": no_sources, "repository_files": {}}
    glanced = background.start(glance.of_system)
    apts = {"sources": apt_sources.observe(), "repository_files": repository.observe()}
    holder, found = apt_lock.holder(), glanced()
    vendor = None if found["system"]["wsl"] else driver_vendor.find(found["dpkg"])
    packages = {**found["dpkg"], "locked_by": holder}
    return {**found, **apts, "dpkg": packages, "driver_vendor": vendor}


def observe(
    user: Optional[str] = None, venv: Optional[str] = None, python: Optional[str] = None
) -> Json:
    """`venv` and `python` are paths to look at, besides the usual and the remembered ones."""
    owner = system.owner(user)
    of_owner = as_user.call(owner, _observe_owner, owner, venv, python)  # Before any thread.
    smi = background.start(nvidia_smi.observe)
    places = ["/usr", "/var/cache"] if system.IS_LINUX else []
    return {
        "format": FORMAT,
        **observe_system(),
        **of_owner,
        "owner": owner,
        "disks": {**{path: _disk(path) for path in places}, **of_owner["disks"]},
        "is_busy": host_lock.is_held(),
        "nvidia_smi": smi(),
    }


def _observe_owner(owner: Json, venv: Optional[str], python: Optional[str]) -> Json:
    remembered = record.read(owner)
    venvs = set(record.list_environments(owner, remembered))
    if venv:
        venvs.add(system.in_home(venv, owner))
    return {
        "record": remembered,
        "pythons": pythons.observe(owner, python),
        "environments": [_environment(path, owner) for path in sorted(venvs)],
        "disks": {path: _disk(path) for path in {owner["home"], *venvs}},
    }


def _environment(path: str, owner: Json) -> Json:
    state = {**venv_state.observe(path), "project": projects.of_environment(path, owner["home"])}
    if sys.platform == "darwin" and state["state"] == "venv":  # Only a run tells of Rosetta.
        state["is_emulated"] = (pythons.describe(layout.python(path)) or {}).get("is_emulated")
    return state


def _disk(path: str) -> Json:
    existing = files.nearest_existing(path)
    return {"device": os.stat(existing).st_dev, "free_bytes": shutil.disk_usage(existing).free}
