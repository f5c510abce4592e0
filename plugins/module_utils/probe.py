"""Gather the evidence about a host. It changes nothing and needs no root."""

import glob
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import List, Optional

from . import (
    apt_sources,
    dpkg,
    driver_state,
    files,
    nvidia_smi,
    python_version,
    record,
    repository,
    shell,
    system,
    toolkit_state,
    venv_state,
)
from .problem import Json

FORMAT = 1


def observe_system() -> Json:
    return {
        "system": system.observe(),
        "dpkg": dpkg.observe(),
        "driver": driver_state.observe(),
        "sources": apt_sources.observe(),
        "repository_files": repository.observe(),
        "toolkits": toolkit_state.observe(),
    }


def observe(
    user: Optional[str] = None, venv: Optional[str] = None, python: Optional[str] = None
) -> Json:
    """`venv` and `python` are paths to look at, besides the usual and the remembered ones."""
    owner = system.owner(user)
    remembered = record.read(owner)
    venvs = {*remembered["environments"], *glob.glob(glob.escape(owner["home"]) + "/.venvs/cuda-*")}
    if venv:
        venvs.add(system.in_home(venv, owner))
    with ThreadPoolExecutor() as pool:
        pythons = _pythons(owner, python)
        smi = pool.submit(nvidia_smi.observe)
        return {
            "format": FORMAT,
            **observe_system(),
            "owner": owner,
            "record": remembered,
            "pythons": pythons,
            "environments": [venv_state.observe(path) for path in sorted(venvs)],
            "disks": {path: _disk(path) for path in {"/usr", "/var/cache", owner["home"], *venvs}},
            "nvidia_smi": smi.result(),
        }


def _pythons(owner: Json, asked: Optional[str]) -> List[Json]:
    found = []
    patterns = (
        ("system", "/usr/bin/python3.*"),
        ("uv", glob.escape(owner["home"]) + "/.local/share/uv/python/cpython-*/bin/python3.*"),
    )
    for origin, pattern in patterns:
        for path in sorted(glob.glob(pattern)):
            match = re.fullmatch(r"python(3\.\d+t?)", os.path.basename(path))
            if match:
                is_default = path == os.path.realpath("/usr/bin/python3")
                kind = "default" if is_default else origin
                found.append({"path": path, "version": match.group(1), "origin": kind})
    if asked:
        path = system.in_home(asked, owner)
        answer = shell.run(
            [path, *python_version.ARGUMENTS], timeout=20, before_exec=lambda: system.become(owner)
        )
        version = python_version.read(answer)
        if version:
            found.append({"path": path, "version": version, "origin": "asked"})
    return found


def _disk(path: str) -> Json:
    existing = files.nearest_existing(path)
    return {"device": os.stat(existing).st_dev, "free_bytes": shutil.disk_usage(existing).free}
