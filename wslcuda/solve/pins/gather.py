"""Gather the constraints from every source. Each source fills in what earlier ones leave open."""

import os
import re
from dataclasses import replace
from pathlib import Path

from wslcuda.catalog import cuda, torch
from wslcuda.hosts.link import Link
from wslcuda.inputs.declared import Declared
from wslcuda.machine.model import Machine
from wslcuda.results import UsageError
from wslcuda.settings import values
from wslcuda.settings.request import SETTINGS, TOOLKIT, Request, format_flag
from wslcuda.solve import needs, remembered
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.envs.venv_state import MATCHED_SET

_LIBTORCH_ZIP = r"(nightly/)?(cu\d+|cpu)/.*?(\d+\.\d+\.\d+)?(%2B\w+)?\.zip"


def read_declared(request: Request, link: Link | None = None) -> Declared:
    """Read --with and the project's files. `link` leads to PATH, which may be on another host."""
    if not request.names_packages or request.torch == "none":
        if "extra" in request.typed:
            raise UsageError("--extra needs a project", "Name its folder, such as: wslcuda up .")
        return Declared()
    from wslcuda.inputs import project, reader  # They import packaging, which is slow.

    return project.read(request, reader.build_reader(request, link) if link else None)


def gather_constraints(
    request: Request,
    machine: Machine,
    reads_uv_project: bool = False,
    declared: Declared | None = None,
    python: str | None = None,
) -> Constraints:
    """Return the constraints of an `up`, or raise a Problem where two sources disagree.

    With `reads_uv_project`, a uv project around the current folder counts, if there is no PATH.
    `python` is one to try, where the request leaves that open.
    """
    constraints = Constraints.from_request(request)
    if python:
        constraints = constraints.pin("python", python, "the project's pins")
    if request.verb == "pick":
        constraints = _adapt_to_pick(constraints, request, machine)
    elif machine.system.os != "linux":
        constraints = _add_desktop(constraints, request, machine)
    elif remembered.was_rootless(request, machine):
        constraints = replace(constraints, no_system=True, rootless=True)
    if needs.is_on_demand(request, machine):
        constraints = replace(constraints, no_system=True, rootless=False, on_demand=True)
    if request.torch != "none":
        declared = declared or read_declared(request)
        in_uv_project = reads_uv_project and _add_uv_project(constraints, request, machine)
        constraints = in_uv_project or _add_packages(constraints, request, machine, declared)
    if request.lock:
        from wslcuda.solve.pins import locked

        if request.torch != "none":
            locked.require_urls(constraints.declared, request.lock)
        constraints = locked.add_lock(constraints, request, machine, request.lock)
    return constraints


def _add_uv_project(
    constraints: Constraints, request: Request, machine: Machine
) -> Constraints | None:
    """Return the constraints of the toolkit for a project whose environment is not asked for."""
    from wslcuda.solve.pins import uv_project

    project = None if request.libtorch or request.path else uv_project.find(_get_current_folder())
    added = uv_project.add_project(constraints, request, machine, project) if project else None
    return added if added and added.uv_project else None


def _add_packages(
    constraints: Constraints, request: Request, machine: Machine, declared: Declared
) -> Constraints:
    if request.names_packages or request.wheel:
        # These import packaging, which is slow.
        from wslcuda.solve.pins import locked, requirement_pins, wheel_pins

        if request.lock and request.path:
            declared = locked.hold_against_lock(declared, request, machine, request.lock)
        constraints = requirement_pins.add_requirements(constraints, request, machine, declared)
        constraints = wheel_pins.add_wheels(constraints, request, machine)
        constraints = _leave_out_companions(constraints, request, machine)
    if request.libtorch:
        return _add_installed_libtorch(constraints, request, machine)
    return constraints


def _leave_out_companions(
    constraints: Constraints, request: Request, machine: Machine
) -> Constraints:
    """Give a project those that it names, mentions or has. The resolver adds any other."""
    declared = constraints.declared
    # What a URL needs is not known before the install.
    is_known = all(line.is_from_index or line.is_expanded for line in declared.lines)
    if (
        declared.companions is None
        or not is_known
        or request.packages
        or request.lock
        or request.conda
    ):
        return constraints
    there = machine.get_venv_state(machine.resolve_in_home(request.venv or "/")).get("packages", {})
    wanted = {"torch", *declared.companions, *constraints.limits, *constraints.wheel_files, *there}
    return replace(constraints, packages=tuple(name for name in MATCHED_SET if name in wanted))


def _adapt_to_pick(constraints: Constraints, request: Request, machine: Machine) -> Constraints:
    if machine.system.os == "macos" and "cuda" not in request.typed:
        is_cpu = not values.find_torch_series(request.torch)
        return replace(constraints.pin("cuda", None, "macOS"), cpu=is_cpu)
    return constraints


def _get_current_folder() -> Path:
    return Path.cwd() if os.access(".", os.X_OK) else Path("/")


def _add_desktop(constraints: Constraints, request: Request, machine: Machine) -> Constraints:
    """Leave out the system's side on Windows and macOS, and on macOS CUDA too."""
    names = [name for name in SETTINGS if SETTINGS[name].needs_apt and getattr(request, name)]
    names.sort(key=lambda name: SETTINGS[name].group != TOOLKIT)  # The toolkit's are named first.
    needing_apt = [format_flag(name) for name in names]
    if request.extra_toolkits:
        needing_apt.append("an additional --cuda")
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
    state = machine.facts.get("libtorch")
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
