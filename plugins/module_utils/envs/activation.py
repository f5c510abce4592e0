"""Give the variables that activating an environment sets, and those for a build in it."""

import os
import re
import shutil
from typing import Dict, List, Optional

from ..addons import jobs
from ..base import shell, system
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import venv_files, venv_state
from .venv_options import Target

_ACTIVATION_VARIABLE = r"(?!(_|PWD|OLDPWD|SHLVL|PS1)$)\w+"


class Activation(TypedDict):
    folders: List[str]  # They go first on PATH.
    variables: Dict[str, str]


def read(venv: str, user: Optional[str] = None) -> Activation:
    """Return the `folders` for PATH and the other `variables` of a venv or a conda environment."""
    system.become(system.find_owner(user))
    return _read_conda(venv) if os.path.isdir(venv + "/conda-meta") else read_venv(venv)


def _read_conda(prefix: str) -> Activation:
    """Ask conda, because packages bring activation scripts of their own."""
    from . import conda

    before, after = conda.build_base_environment(), conda.read_activated_environment(prefix)
    usual = before.get("PATH", "").split(os.pathsep)
    return {
        "folders": [
            folder for folder in after.pop("PATH").split(os.pathsep) if folder not in usual
        ],
        "variables": {
            name: value
            for name, value in after.items()
            if before.get(name) != value and re.fullmatch(_ACTIVATION_VARIABLE, name, re.ASCII)
        },
    }


def read_venv(venv: str) -> Activation:
    """Read a virtual environment of ours without running it."""
    activation = venv_state.read_activation(venv, venv_state.observe(venv).get("python", ""))
    if activation is None:
        raise Problem("bad-environment", f"{venv} is not an environment that wslcuda has set up")
    folders, variables = activation
    return {"folders": folders, "variables": {"VIRTUAL_ENV": venv, **variables}}


def build_compiler_variables(wanted: Target) -> Dict[str, str]:
    """Return what to add to the caller's variables. Their own values stand, as on activation."""
    folders, variables = venv_files.build_activation(wanted)
    path = os.pathsep.join([*folders, os.environ.get("PATH", shell.SYSTEM_PATH)])
    defaults = {**variables, "MAX_JOBS": str(jobs.count(None, jobs.observe()))}
    if "CUDA_HOME" in variables:  # Or a build that sees no GPU is silently for the CPU.
        defaults["FORCE_CUDA"] = "1"
    if os.name == "posix" and not shutil.which("make", path=path):
        defaults["CMAKE_GENERATOR"] = "Ninja"
    added = {
        name: value
        for name, value in defaults.items()
        if name == "CUDA_HOME" or name not in os.environ
    }
    if venv_files.INCLUDE_PATH in variables and os.environ.get(venv_files.INCLUDE_PATH):
        name = venv_files.INCLUDE_PATH
        added[name] = f"{os.environ[name]}:{variables[name]}"
    return {**added, "PATH": path}
