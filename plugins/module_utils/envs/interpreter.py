"""Find the Python that a user means, and question it."""

import contextlib
import inspect
import json
import os
import re
import shutil
from typing import Dict, List, Optional, Sequence

from ..base import distributions, layout, shell, system
from ..base.problem import Json, Problem
from ..installers import pythons
from ..state import record
from . import interpreter_probe

_SECRET_NAME = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL", re.IGNORECASE)


def find(
    owner: Json, venv: Optional[str], python: Optional[str], own_prefix: Optional[str]
) -> Optional[str]:
    """The named one, else the active one. `own_prefix` is wslcuda's, if that is on this host."""
    if python:
        is_path = "/" in python
        on_path = (
            None
            if is_path
            else shutil.which("python" + python) or pythons.find_system_python(python)
        )
        found = system.expand_path(python, owner) if is_path else on_path
        if not (found and os.path.isfile(found)):
            raise Problem("bad-setting", f"there is no Python {python} here")
        return found
    if venv:
        folder = system.expand_path(venv, owner)
        if _find_python_in(folder) is None:
            raise Problem("bad-setting", f"{folder} is no environment: it has no bin/python")
        return _find_python_in(folder)

    def is_theirs(prefix: str) -> bool:
        # Where wslcuda was installed beside torch, that environment is not its own.
        return os.path.realpath(prefix) != own_prefix or "torch" in distributions.list_installed(
            prefix
        )

    active = [
        layout.to_slashes(os.environ.get(name, "")) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")
    ]
    usual = [
        each for each in _list_prefixes_on_path() if _find_python_in(each) and is_theirs(each)
    ][:1]
    # pip --user puts it into the home.
    places = [*usual, owner["home"] + "/.local"]
    with_torch = usual * any("torch" in distributions.list_installed(each) for each in places)
    # pyenv's and asdf's are scripts that choose a Python.
    shim = shutil.which("python3") or ""
    if "/shims/" in shim and not any(active):
        return shim
    prefixes = filter(None, [*active, *with_torch, record.read(owner)["venv"], *usual])
    return next(
        (_find_python_in(each) for each in prefixes if _find_python_in(each) and is_theirs(each)),
        None,
    )


def _list_prefixes_on_path() -> List[str]:
    folders = [
        layout.to_slashes(each).rstrip("/") for each in os.get_exec_path() if os.path.isabs(each)
    ]
    if os.name == "nt":  # The Store's python.exe only offers to install one.
        return [re.sub("/Scripts$", "", each) for each in folders if "/WindowsApps" not in each]
    return [*(os.path.dirname(each) for each in folders if each.endswith("/bin")), "/usr"]


def _find_python_in(folder: str) -> Optional[str]:
    places = (
        f"{folder}/{name}"
        for name in ("bin/python", "bin/python3", "python.exe", "Scripts/python.exe")
    )
    return next(filter(os.path.lexists, places), None)


def find_venv(python: str) -> Optional[str]:
    folder = os.path.dirname(os.path.dirname(python))
    return folder if os.path.exists(folder + "/pyvenv.cfg") else None


def build_user_environment() -> Dict[str, str]:
    """As their own programs get it, and such that those write nothing."""
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "CUDA_CACHE_DISABLE": "1"}


def query(python: str, steps: Sequence[str], limit_s: float) -> Json:
    """`steps` may hold `import`, `briefly` and `gpu`. `doing` is what it did not come back from."""
    source = inspect.getsource(interpreter_probe)
    result = shell.run([python, "-B", "-", *steps], build_user_environment(), limit_s, source)
    facts: Json = {"path": python, "doing": "starting"}
    for line in _redact_secrets(result.out).splitlines():
        if line.startswith(interpreter_probe.PREFIX):
            with contextlib.suppress(ValueError):  # Cut short by its end.
                facts.update(json.loads(line[len(interpreter_probe.PREFIX) :]))
    facts.update({"prefix": layout.to_slashes(facts["prefix"])} if "prefix" in facts else {})
    return {**facts, "status": result.status, "said": _redact_secrets(result.err)[-2000:]}


def _redact_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and re.fullmatch(r"[\w+=.:@$%!#-]{8,}", value):
            text = text.replace(value, "***")
    return shell.redact(text)
