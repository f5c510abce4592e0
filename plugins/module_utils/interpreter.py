"""Find the Python that a user means, and question it."""

import contextlib
import inspect
import json
import os
import re
import shutil
from typing import Dict, List, Optional, Sequence

from . import distributions, interpreter_probe, layout, pythons, record, shell, system
from .problem import Json, Problem

_SECRET_NAME = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL", re.IGNORECASE)


def find(
    owner: Json, venv: Optional[str], python: Optional[str], own_prefix: Optional[str]
) -> Optional[str]:
    """The named one, else the active one. `own_prefix` is wslcuda's, if that is on this host."""
    if python:
        is_path = "/" in python
        on_path = None if is_path else shutil.which("python" + python) or pythons.path_of(python)
        found = system.in_home(python, owner) if is_path else on_path
        if not (found and os.path.isfile(found)):
            raise Problem("bad-setting", f"there is no Python {python} here")
        return found
    if venv:
        folder = system.in_home(venv, owner)
        if _python_in(folder) is None:
            raise Problem("bad-setting", f"{folder} is no environment: it has no bin/python")
        return _python_in(folder)

    def is_theirs(prefix: str) -> bool:
        # Where wslcuda was installed beside torch, that environment is not its own.
        return os.path.realpath(prefix) != own_prefix or "torch" in distributions.found_in(prefix)

    active = [layout.slashed(os.environ.get(name, "")) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    usual = [each for each in _prefixes_on_path() if _python_in(each) and is_theirs(each)][:1]
    # pip --user puts it into the home.
    places = [*usual, owner["home"] + "/.local"]
    with_torch = usual * any("torch" in distributions.found_in(each) for each in places)
    # pyenv's and asdf's are scripts that choose a Python.
    shim = shutil.which("python3") or ""
    if "/shims/" in shim and not any(active):
        return shim
    prefixes = filter(None, [*active, *with_torch, record.read(owner)["venv"], *usual])
    return next(
        (_python_in(each) for each in prefixes if _python_in(each) and is_theirs(each)), None
    )


def _prefixes_on_path() -> List[str]:
    folders = [
        layout.slashed(each).rstrip("/") for each in os.get_exec_path() if os.path.isabs(each)
    ]
    if os.name == "nt":  # The Store's python.exe only offers to install one.
        return [re.sub("/Scripts$", "", each) for each in folders if "/WindowsApps" not in each]
    return [*(os.path.dirname(each) for each in folders if each.endswith("/bin")), "/usr"]


def _python_in(folder: str) -> Optional[str]:
    places = (
        f"{folder}/{name}"
        for name in ("bin/python", "bin/python3", "python.exe", "Scripts/python.exe")
    )
    return next(filter(os.path.lexists, places), None)


def venv_of(python: str) -> Optional[str]:
    folder = os.path.dirname(os.path.dirname(python))
    return folder if os.path.exists(folder + "/pyvenv.cfg") else None


def users_environment() -> Dict[str, str]:
    """As their own programs get it, and such that those write nothing."""
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "CUDA_CACHE_DISABLE": "1"}


def question(python: str, steps: Sequence[str], limit_s: float) -> Json:
    """`steps` may hold `import`, `briefly` and `gpu`. `doing` is what it did not come back from."""
    source = inspect.getsource(interpreter_probe)
    result = shell.run([python, "-B", "-", *steps], users_environment(), limit_s, source)
    facts: Json = {"path": python, "doing": "starting"}
    for line in _without_secrets(result.out).splitlines():
        if line.startswith(interpreter_probe.PREFIX):
            with contextlib.suppress(ValueError):  # Cut short by its end.
                facts.update(json.loads(line[len(interpreter_probe.PREFIX) :]))
    facts.update({"prefix": layout.slashed(facts["prefix"])} if "prefix" in facts else {})
    return {**facts, "status": result.status, "said": _without_secrets(result.err)[-2000:]}


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and re.fullmatch(r"[\w+=.:@$%!#-]{8,}", value):
            text = text.replace(value, "***")
    return shell.redact(text)
