"""The variables that an environment of ours sets, read without running it."""

import ast
import re

from . import files, layout, venv_files, venv_state
from .problem import Json, Problem


def read(venv: str) -> Json:
    """Its `folders` for PATH, and its other `variables`."""
    site = layout.site_packages(venv, venv_state.observe(venv).get("python", ""))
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
