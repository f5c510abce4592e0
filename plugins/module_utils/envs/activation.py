"""The variables that an environment of ours sets, read without running it."""

import ast
import os
import re
from typing import Optional

from ..base import files, layout, system
from ..base.problem import Json, Problem
from . import venv_files, venv_state

_ACTIVATION_VARIABLE = r"(?!(_|PWD|OLDPWD|SHLVL|PS1)$)\w+"


def read(venv: str, user: Optional[str] = None) -> Json:
    """Return the `folders` for PATH and the other `variables` of a venv or a conda environment."""
    system.become(system.find_owner(user))
    return _read_conda(venv) if os.path.isdir(venv + "/conda-meta") else read_venv(venv)


def _read_conda(prefix: str) -> Json:
    """Packages bring activation scripts of their own, so conda has to be asked."""
    from . import conda

    before, after = conda.build_base_environment(), conda.read_activated_environment(prefix)
    usual = before.get("PATH", "").split(os.pathsep)
    return {
        "folders": [each for each in after.pop("PATH").split(os.pathsep) if each not in usual],
        "variables": {
            name: value
            for name, value in after.items()
            if before.get(name) != value and re.fullmatch(_ACTIVATION_VARIABLE, name, re.ASCII)
        },
    }


def read_venv(venv: str) -> Json:
    site = layout.get_site_packages(venv, venv_state.observe(venv).get("python", ""))
    text = files.read_text(f"{venv}/{site}/{venv_files.STARTUP_MODULE}.py") or ""
    told = dict(re.findall(r"(?m)^(FOLDERS|VARIABLES) = (.*)", text))
    try:
        folders = [str(each) for each in ast.literal_eval(told["FOLDERS"])]
        variables = {k: str(v) for k, v in ast.literal_eval(told["VARIABLES"]).items()}
        if all(re.fullmatch(r"\w+", name, re.ASCII) for name in variables):
            return {"folders": folders, "variables": {"VIRTUAL_ENV": venv, **variables}}
    except (KeyError, ValueError, SyntaxError, TypeError, AttributeError):
        pass
    raise Problem("bad-environment", f"{venv} is not an environment that wslcuda has set up")
