"""Gather the evidence about a host. It changes nothing and needs no root."""

import os
import shutil
import sys
from typing import Optional

from ..base import as_user, background, files, host_lock, layout, system
from ..base.problem import Json
from ..envs import venv_state
from ..installers import pythons
from ..nvidia import nvidia_smi, system_facts
from ..state import projects, record

FORMAT = 1


def observe(
    user: Optional[str] = None, venv: Optional[str] = None, python: Optional[str] = None
) -> Json:
    """`venv` and `python` are paths to look at, besides the usual and the remembered ones."""
    owner = system.find_owner(user)
    of_owner = as_user.call(owner, _observe_owner, owner, venv, python)  # Before any thread.
    smi = background.start(nvidia_smi.observe)
    places = ["/usr", "/var/cache"] if system.IS_LINUX else []
    return {
        "format": FORMAT,
        **system_facts.observe(),
        **of_owner,
        "owner": owner,
        "disks": {**{path: _observe_disk(path) for path in places}, **of_owner["disks"]},
        "is_busy": host_lock.is_held(),
        "nvidia_smi": smi(),
    }


def _observe_owner(owner: Json, venv: Optional[str], python: Optional[str]) -> Json:
    remembered = record.read(owner)
    venvs = set(record.list_environments(owner, remembered))
    if venv:
        venvs.add(system.expand_path(venv, owner))
    return {
        "record": remembered,
        "pythons": pythons.observe(owner, python),
        "environments": [_observe_environment(path, owner) for path in sorted(venvs)],
        "disks": {path: _observe_disk(path) for path in {owner["home"], *venvs}},
    }


def _observe_environment(path: str, owner: Json) -> Json:
    state = {
        **venv_state.observe(path),
        "project": projects.find_for_environment(path, owner["home"]),
    }
    if sys.platform == "darwin" and state["state"] == "venv":  # Only a run tells of Rosetta.
        state["is_emulated"] = (pythons.describe(layout.get_python(path)) or {}).get("is_emulated")
    return state


def _observe_disk(path: str) -> Json:
    existing = files.find_nearest_existing(path)
    return {"device": os.stat(existing).st_dev, "free_bytes": shutil.disk_usage(existing).free}
