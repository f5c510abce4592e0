"""Gather the evidence about a host. It changes nothing and needs no root."""

import glob
import os
import shutil
import sys
from typing import Optional

from . import (
    apt_lock,
    apt_sources,
    background,
    driver_vendor,
    files,
    glance,
    layout,
    nvidia_smi,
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
    remembered = record.read(owner)
    usual = [
        layout.slashed(path)
        for name in ("cuda-*", "mps")
        for path in glob.glob(f"{glob.escape(owner['home'])}/.venvs/{name}")
    ]
    venvs = {*remembered["environments"], *usual}
    if venv:
        venvs.add(system.in_home(venv, owner))
    places = ["/usr", "/var/cache"] * system.IS_LINUX
    found = pythons.observe(owner, python)  # It may fork, so before any thread.
    smi = background.start(nvidia_smi.observe)
    return {
        "format": FORMAT,
        **observe_system(),
        "owner": owner,
        "record": remembered,
        "pythons": found,
        "environments": [_environment(path, owner) for path in sorted(venvs)],
        "disks": {path: _disk(path) for path in {*places, owner["home"], *venvs}},
        "nvidia_smi": smi(),
    }


def _environment(path: str, owner: Json) -> Json:
    state = venv_state.observe(path)
    if sys.platform == "darwin" and state["state"] == "venv":  # Only a run tells of Rosetta.
        state["is_emulated"] = (pythons.describe(layout.python(path), owner) or {}).get(
            "is_emulated"
        )
    return state


def _disk(path: str) -> Json:
    existing = files.nearest_existing(path)
    return {"device": os.stat(existing).st_dev, "free_bytes": shutil.disk_usage(existing).free}
