"""Gather the constraints from every source. Each source fills in what earlier ones leave open."""

import os
import re
from dataclasses import replace
from pathlib import Path

from wslcuda.catalog import cuda, torch
from wslcuda.inputs import locked, uv_project
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import SETTINGS, TOOLKIT, Request, format_flag
from wslcuda.solve import remembered
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem

_LIBTORCH_ZIP = r"(nightly/)?(cu\d+|cpu)/.*?(\d+\.\d+\.\d+)?(%2B\w+)?\.zip"


def gather_constraints(
    request: Request, machine: Machine, reads_uv_project: bool = False
) -> Constraints:
    """Return the constraints of an `up`, or raise a Problem where two sources disagree.

    With `reads_uv_project`, a uv project around the current folder counts too.
    """
    constraints = Constraints.from_request(request)
    if machine.system.os != "linux":
        constraints = _add_desktop(constraints, request, machine)
    elif remembered.was_rootless(request, machine):
        constraints = replace(constraints, no_system=True, rootless=True)
    if request.torch != "none":
        if request.with_ or request.requirement or request.wheel:
            # These import packaging, which is slow.
            from wslcuda.inputs import requirement_pins, wheel_pins

            constraints = requirement_pins.add_requirements(constraints, request, machine)
            constraints = wheel_pins.add_wheels(constraints, request, machine)
        if request.libtorch:
            constraints = _add_installed_libtorch(constraints, request, machine)
        elif reads_uv_project and (project := uv_project.find(_get_current_folder())):
            constraints = uv_project.add_project(constraints, request, machine, project)
    if request.lock:
        constraints = locked.add_lock(constraints, request, machine, request.lock)
    return constraints


def _get_current_folder() -> Path:
    return Path.cwd() if os.access(".", os.X_OK) else Path("/")


def _add_desktop(constraints: Constraints, request: Request, machine: Machine) -> Constraints:
    """Leave out the system's side on Windows and macOS, and on macOS CUDA too."""
    names = [name for name in SETTINGS if SETTINGS[name].needs_apt and getattr(request, name)]
    names.sort(key=lambda name: SETTINGS[name].group != TOOLKIT)  # The toolkit's are named first.
    needing_apt = [format_flag(name) for name in names]
    if request.extra_toolkits:
        needing_apt.append("a further --cuda")
    if request.torch == "none":
        needing_apt.append("--torch none")
    if needing_apt:
        hint = "Add --wsl DISTRO to work inside WSL." if machine.system.os == "windows" else None
        message = f"{needing_apt[0]} needs apt; on {machine.system}, up installs torch alone"
        raise Problem("unsupported-system", message, hint=hint)
    constraints = replace(constraints, no_system=True, rootless=False)
    names_cuda = "cuda" in request.typed or values.find_torch_series(request.torch) or request.conda
    if machine.system.os == "macos" and not names_cuda:
        return replace(constraints.pin("cuda", None, "macOS"), cpu=True)
    return constraints


def _add_installed_libtorch(
    constraints: Constraints, request: Request, machine: Machine
) -> Constraints:
    """Pin the libtorch that is there, unless something else is asked for."""
    if constraints.torch_mirror == "pypi" and not request.venv:
        constraints = replace(constraints, torch_mirror=None)
    state = machine.evidence.get("libtorch")
    installed = re.match(_LIBTORCH_ZIP, state.get("zip") or "") if state else None
    if not installed or request.upgrade or request.venv:
        return constraints
    nightly, variant, version, _ = installed.groups()
    series = None if variant == torch.CPU else cuda.parse_variant(variant)
    is_torch_asked = constraints.torch or constraints.nightly is not None
    if is_torch_asked or cuda.narrow(constraints.cuda, series) != series:
        return constraints
    source = f"the libtorch in {request.libtorch}"
    constraints = constraints.pin("cuda", series, source).pin("torch", version, source)
    return replace(constraints, nightly=bool(nightly))
