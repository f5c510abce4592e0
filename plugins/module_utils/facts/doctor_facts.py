"""Gather the facts for `doctor` and `verify`, in one call. It changes nothing."""

import os
import re
from typing import Dict, List, Optional

from ..addons import inspection
from ..base import as_user, background, files, system
from ..base.typed import TypedDict
from ..envs import interpreter, interpreter_probe, neighbours
from . import host_facts, probe, windows_side


class Examination(host_facts.HostFacts, total=False):
    python: Optional[interpreter.InterpreterFacts]
    variables: Dict[str, str]  # As that Python has them.
    uv_project: Optional[str]
    is_activated: bool
    index_variants: List[str]
    addons: Dict[str, inspection.Report]
    neighbours: Dict[str, neighbours.Neighbour]
    system_libraries: List[str]
    windows: windows_side.WindowsSide


class DoctorFacts(TypedDict):
    evidence: probe.Facts
    examination: Examination


def observe(
    user: Optional[str],
    venv: Optional[str],
    python: Optional[str],
    own_prefix: Optional[str],
    steps: List[str],
    patience_s: float,
) -> DoctorFacts:
    """Probe the host and query the user's Python. `interpreter.query` takes the last two."""
    owner = system.find_owner(user)
    if user and not owner["is_caller"]:  # What the caller has activated is not that user's.
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
            os.environ.pop(name, None)
    program = as_user.call(owner, interpreter.find, owner, venv, python, own_prefix)
    folder = as_user.call(owner, interpreter.find_venv, program) if program else None
    facts = probe.observe(user, folder)
    system.become(owner)  # What follows runs the user's own programs.
    driver = background.start(host_facts.observe_cuda_driver, interpreter.build_user_environment())
    wsl = background.start(host_facts.observe_wsl, facts)
    side = background.start(windows_side.observe) if facts["system"]["wsl"] else None
    answer = interpreter.query(program, steps, patience_s) if program else None
    inherited = {
        name: os.environ[name] for name in interpreter_probe.VARIABLES if name in os.environ
    }
    variables = answer.get("variables", inherited) if answer else inherited
    project, prefix = _find_uv_project(folder), answer.get("prefix", "") if answer else ""
    is_linux = bool(prefix) and system.IS_LINUX
    beside = neighbours.observe(prefix) if is_linux else {}
    windows: windows_side.WindowsSide = {}
    if side:
        mounts = files.read_text("/proc/self/mountinfo") or ""
        on_drives = windows_side.list_on_drives(prefix, variables.get("PATH", ""), mounts)
        windows = {**side(), "on_drives": on_drives}
    examination: Examination = {
        **host_facts.observe_kernel(facts),
        **host_facts.observe_resources(),
        **host_facts.observe_paths(variables),
        **host_facts.observe_compilers(variables),
        **driver(),
        **wsl(),
        "python": answer,
        "variables": variables,
        "uv_project": project,
        "is_activated": _is_activated(prefix),
        "index_variants": _list_index_variants(project, folder),
        "addons": inspection.inspect_installed(prefix) if is_linux else {},
        "neighbours": beside,
        "system_libraries": neighbours.list_system_libraries(prefix) if beside else [],
        "windows": windows,
    }
    return {"evidence": facts, "examination": examination}


def _is_activated(prefix: str) -> bool:
    active = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    return os.path.realpath(prefix) in map(os.path.realpath, active)


def _find_uv_project(venv: Optional[str]) -> Optional[str]:
    project = os.path.dirname(venv or "")
    is_there = all(os.path.exists(f"{project}/{name}") for name in ("pyproject.toml", "uv.lock"))
    return project if is_there and os.path.basename(venv or "") == ".venv" else None


def _list_index_variants(project: Optional[str], venv: Optional[str]) -> List[str]:
    """List the variants of PyTorch's index that pip or uv is set up to use."""
    paths = [
        os.path.expanduser("~/.config/pip/pip.conf"),
        f"{venv}/pip.conf",
        f"{project}/pyproject.toml",
    ]
    texts = [files.read_text(path) or "" for path in paths]
    texts += [value for name, value in os.environ.items() if re.match("(PIP|UV)_.*INDEX", name)]
    return sorted(set(re.findall(r"(?m)^[^#\n]*/whl/(?:nightly/)?(cu\d+)", "\n".join(texts))))
