"""Find the Python that a user means, and query it."""

import contextlib
import inspect
import json
import os
import re
import shutil
from typing import Dict, List, Optional, Sequence

from ..base import distributions, layout, shell, system
from ..base.problem import Problem
from ..base.system import Account
from ..installers import pythons
from ..state import record
from . import interpreter_probe

_SECRET_NAME = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL", re.IGNORECASE)


class InterpreterFacts(interpreter_probe.Description, total=False):
    path: str
    doing: Optional[str]  # The step that it did not come back from.
    status: int
    said: str  # The end of its standard error.
    loaded: List[str]
    kernels: List[str]
    import_errors: Dict[str, str]
    cuda_error: str
    was_brief: bool


def find(
    owner: Account, venv: Optional[str], python: Optional[str], own_prefix: Optional[str]
) -> Optional[str]:
    """Return the named Python, else the active one. `own_prefix` is wslcuda's on this host."""
    if python:
        return _require_python(python, owner)
    if venv:
        folder = system.expand_path(venv, owner)
        program = _find_python_in(folder)
        if program is None:
            raise Problem("bad-setting", f"{folder} is no environment: it has no bin/python")
        return program
    return _find_active(owner, own_prefix)


def _require_python(python: str, owner: Account) -> str:
    """Return the path of a Python that is named by its path or its version."""
    if "/" in python:
        path: Optional[str] = system.expand_path(python, owner)
    else:
        path = shutil.which("python" + python) or pythons.find_system_python(python)
    if not (path and os.path.isfile(path)):
        raise Problem("bad-setting", f"there is no Python {python} here")
    return path


def _find_active(owner: Account, own_prefix: Optional[str]) -> Optional[str]:
    def is_candidate(prefix: str) -> bool:
        if not _find_python_in(prefix):
            return False
        # Where wslcuda was installed beside torch, that environment is not its own.
        return os.path.realpath(prefix) != own_prefix or _has_torch(prefix)

    active = [
        layout.to_slashes(os.environ.get(name, "")) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")
    ]
    # pyenv's and asdf's are scripts that choose a Python.
    shim = shutil.which("python3") or ""
    if "/shims/" in shim and not any(active):
        return shim
    on_path = next(filter(is_candidate, _list_prefixes_on_path()), None)
    remembered = record.read(owner)["venv"]
    # pip --user puts torch into the home.
    if on_path and (_has_torch(on_path) or _has_torch(owner["home"] + "/.local")):
        prefixes = [*active, on_path, remembered]
    else:
        prefixes = [*active, remembered, on_path]
    chosen = next((prefix for prefix in prefixes if prefix and is_candidate(prefix)), None)
    return _find_python_in(chosen) if chosen else None


def _has_torch(prefix: str) -> bool:
    return "torch" in distributions.list_installed(prefix)


def _list_prefixes_on_path() -> List[str]:
    folders = [
        layout.to_slashes(folder).rstrip("/")
        for folder in os.get_exec_path()
        if os.path.isabs(folder)
    ]
    if os.name == "nt":  # The Store's python.exe only offers to install one.
        return [
            re.sub("/Scripts$", "", folder) for folder in folders if "/WindowsApps" not in folder
        ]
    return [*(os.path.dirname(folder) for folder in folders if folder.endswith("/bin")), "/usr"]


def _find_python_in(folder: str) -> Optional[str]:
    paths = (
        f"{folder}/{name}"
        for name in ("bin/python", "bin/python3", "python.exe", "Scripts/python.exe")
    )
    return next(filter(os.path.lexists, paths), None)


def find_venv(python: str) -> Optional[str]:
    folder = os.path.dirname(os.path.dirname(python))
    return folder if os.path.exists(folder + "/pyvenv.cfg") else None


def build_user_environment() -> Dict[str, str]:
    """Return the variables that the user's own programs get, but such that they write nothing."""
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "CUDA_CACHE_DISABLE": "1"}


def query(python: str, steps: Sequence[str], limit_s: float) -> InterpreterFacts:
    """Run the probe in a Python. `steps` may hold `import`, `briefly` and `gpu`."""
    source = inspect.getsource(interpreter_probe)
    result = shell.run([python, "-B", "-", *steps], build_user_environment(), limit_s, source)
    facts: InterpreterFacts = {"path": python, "doing": "starting"}
    for line in _redact_secrets(result.out).splitlines():
        if line.startswith(interpreter_probe.PREFIX):
            with contextlib.suppress(ValueError):  # Cut short by its end.
                facts.update(json.loads(line[len(interpreter_probe.PREFIX) :]))
    if "prefix" in facts:
        facts["prefix"] = layout.to_slashes(facts["prefix"])
    return {**facts, "status": result.status, "said": _redact_secrets(result.err)[-2000:]}


def _redact_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and re.fullmatch(r"[\w+=.:@$%!#-]{8,}", value):
            text = text.replace(value, "***")
    return shell.redact(text)
