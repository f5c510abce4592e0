"""Give the build of a source archive the toolkit and the compiler of its environment."""

import os
import shutil
from typing import Dict

from ..addons import jobs
from ..base import shell
from . import venv_files
from .venv_options import Target


def build_variables(wanted: Target) -> Dict[str, str]:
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
