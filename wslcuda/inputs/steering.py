"""Let the machine, requirements, wheels and a uv project fill in what a request leaves open."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import Request, format_flag
from wslcuda.solve import fit
from wslcuda.target import Problem
from wslcuda.target.envs import venv_state

if TYPE_CHECKING:
    from wslcuda.inputs.uv_project import Project

_FOR_APT = ("cudnn", "local_installer", "install_driver")


def steered(request: Request, machine: Machine, project: "Project | None" = None) -> Request:
    if machine.system.os != "linux":
        request = _on_a_desktop(request, machine)
    if request.torch == "none":
        return request
    if request.with_ or request.requirement or request.wheel:
        from wslcuda.inputs import (
            requirement_pins,
            wheel_pins,  # packaging takes long to import.
        )

        request = wheel_pins.steered(requirement_pins.steered(request, machine), machine)
    if request.libtorch:
        return _by_libtorch(request, machine)
    return _by_project(request, machine, project) if project else request


def noting(request: Request, warning: str | None = None, **learnt: Any) -> Request:
    warnings = (*request.steering.warnings, *filter(None, [warning]))
    return replace(request, steering=replace(request.steering, warnings=warnings, **learnt))


def _on_a_desktop(request: Request, machine: Machine) -> Request:
    for_apt = [format_flag(name) for name in _FOR_APT if getattr(request, name)]
    for_apt += ["a further --cuda"] * bool(request.extra_toolkits)
    for_apt += ["--torch none"] * (request.torch == "none")
    if for_apt:
        hint = "Add --wsl DISTRO to work inside WSL." if machine.system.os == "windows" else None
        message = f"{for_apt[0]} needs apt; on {machine.system}, up installs torch alone"
        raise Problem("unsupported-system", message, hint=hint)
    request = replace(request, no_system=True)
    names_cuda = "cuda" in request.typed or values.find_torch_series(request.torch) or request.conda
    is_for_mps = machine.system.os == "macos" and not names_cuda
    return replace(request, cpu=True, cuda=None) if is_for_mps else request


def _by_libtorch(request: Request, machine: Machine) -> Request:
    """What fits, stays."""
    state = machine.evidence.get("libtorch") or {}
    there = re.match(
        r"(nightly/)?(cu\d+|cpu)/.*?(\d+\.\d+\.\d+)?(%2B\w+)?\.zip", state.get("zip") or ""
    )
    if request.torch_mirror == "pypi" and not request.venv:
        request = replace(request, torch_mirror=None)
    if not there or request.upgrade or request.venv:
        return request
    series = None if there[2] == torch.CPU else cuda.parse_variant(there[2])
    if request.torch or request.nightly is not None or cuda.narrow(request.cuda, series) != series:
        return request
    return replace(request, cuda=series, torch=there[3], nightly=bool(there[1]))


def _by_project(request: Request, machine: Machine, project: "Project") -> Request:
    from wslcuda.catalog import wheel_names

    is_elsewhere = (
        request.venv and machine.resolve_in_home(request.venv) != project.folder + "/.venv"
    )
    has_own = request.with_ or request.requirement or request.wheel or request.locked
    if is_elsewhere or has_own or request.conda:
        return request
    request = noting(
        replace(request, python=request.python or project.python), project=project.folder
    )
    if request.torch or request.nightly or request.upgrade:
        return request
    tags = wheel_names.TAGS.get(machine.system.platform, "(?!)")
    locked = max(
        project.torches,
        key=lambda each: (
            any(re.search(tags, url) for url in project.torches[each]),
            "+cu" in each,
        ),
    )
    same = [
        each
        for each in torch.load_builds(machine.system.platform)
        if torch.is_match(each.torch, locked)
    ]
    as_locked = [each for each in same if (each.torch == locked if "+" in locked else each.pypi)]
    # The locked build's own CUDA, where that runs here.
    series = next(
        (
            each.cuda
            for each in as_locked
            if each.cuda
            and not fit.find_unsupported_gpu(each.kernels, machine)
            and fit.is_driver_enough(each.cuda, machine)
        ),
        None,
    )
    return replace(
        request, torch=torch.strip_variant(locked), cuda=cuda.narrow(request.cuda, series)
    )


def with_limits(request: Request, limits: dict[str, str]) -> Request:
    """A companion that is named is wanted."""
    named = {*request.packages, *limits}
    packages = tuple(name for name in venv_state.MATCHED_SET if name in named) * bool(
        request.packages
    )
    every = request.steering.limits | limits
    return noting(replace(request, packages=packages), limits=every, limited_torch=request.torch)
