"""Reconcile the settings that imply or exclude one another, before a Request is handed out."""

import os
from dataclasses import replace
from typing import Any

from wslcuda.catalog import cuda
from wslcuda.results import UsageError
from wslcuda.settings import values
from wslcuda.settings.request import (
    REMEMBERED_BY_A_PROJECT,
    REMEMBERED_MIRRORS,
    Request,
    format_flag,
)
from wslcuda.target.apt import package_names

_NOT_IN_A_HOME = ("cudnn", "local_installer", "install_driver", "conda", "docker")
# With any of these, `up PATH` sets up the machine too.
ASK_FOR_A_TOOLKIT = (
    *("rootless", "toolkit_from", "slim", "build_deps", "cudnn", "local_installer"),
    *("local_installer_sha256", "docker", "install_driver"),
)
# Each setting, and those that cannot go with it.
_EXCLUDED = {
    "conda": (
        "venv",
        "libtorch",
        "wheel",
        "nightly",
        "locked",
        "cudnn",
        "local_installer",
        "install_driver",
        "kernel",
        "docker",
        "prune",
    ),
    "no_system": ("cudnn", "local_installer", "docker"),
    "rootless": _NOT_IN_A_HOME,
    "toolkit_from": _NOT_IN_A_HOME,
    "locked": ("wheel", "libtorch"),
    "via_controller": ("conda", "libtorch"),
    "bundle": (
        "conda",
        "libtorch",
        "cudnn",
        "docker",
        "install_driver",
        "local_installer",
        "locked",
        "upgrade",
        "via_controller",
    ),
    "no_build_deps": ("build_deps",),
}


def find_outranked(typed: list[str]) -> set[str]:
    """Return the stored settings that give way to those that were typed. A lock never does."""
    excluded = {other for name in typed for other in _EXCLUDED.get(name, ())}
    excluding = {name for name, others in _EXCLUDED.items() if set(others) & set(typed)}
    outranked = (excluded | excluding) - {"locked", "no_system"}
    if "local_installer" in outranked:
        outranked.add("local_installer_sha256")
    return outranked


def _take_out_nones(request: Request) -> Request:
    forgotten: dict[str, Any] = {
        name: None for name in REMEMBERED_MIRRORS if getattr(request, name) == "none"
    }
    for name in REMEMBERED_BY_A_PROJECT if request.path else ():
        given = getattr(request, name)
        if rest := [each for each in given if os.path.basename(each) == "none"]:
            forgotten[name] = tuple(each for each in given if each not in rest)
    return replace(request, **forgotten, forgotten=tuple(forgotten))


def reconcile(request: Request) -> Request:
    request = _take_out_nones(request)
    request = _reconcile_local_installer(_reconcile_tools(_reconcile_routes(request)))
    if request.torch == "latest":
        is_upgrade = request.upgrade or (request.verb == "up" and not request.locked)
        request = replace(request, torch="any", upgrade=is_upgrade)
    wheel_series = values.find_torch_series(request.torch)
    if wheel_series and request.cuda and not cuda.is_same_major(wheel_series, request.cuda):
        raise UsageError(
            f"torch {request.torch} cannot go with CUDA {request.cuda}: the majors differ"
        )
    if request.torch == "none" and (request.no_system or request.cpu or request.format):
        other = "--no-system" if request.no_system else "--cpu" if request.cpu else "--format"
        raise UsageError(f"--torch none with {other} leaves nothing to install")
    if request.locked and request.upgrade:
        raise UsageError("--locked cannot go with --upgrade", "Try: wslcuda lock --upgrade")
    if request.libtorch_debug and not request.is_for_libtorch:
        needed = "--libtorch" if request.verb == "up" else "--format libtorch"
        raise UsageError("--libtorch-debug needs " + needed)
    if request.distro and request.os:
        allowed = ("macos",) if request.distro.startswith("macos") else ("linux", "wsl2")
        if request.os not in allowed:
            raise UsageError(f"--distro {request.distro} cannot go with --os {request.os}")
    _require_sound_hosts(request)
    if request.install_driver and (request.no_system or request.driver):
        if "install_driver" in request.typed:
            raise UsageError("--install-driver cannot go with --no-system or --driver")
        request = replace(request, install_driver=None)
    return _reconcile_cpu_and_cuda(request)


def _reconcile_routes(request: Request) -> Request:
    for name, others in _EXCLUDED.items():
        for other in others:
            if getattr(request, name) and getattr(request, other):
                raise UsageError(f"{format_flag(name)} cannot go with {format_flag(other)}")
    request = _reconcile_rootless(request)
    if request.extra_toolkits and (request.no_system or request.conda or request.rootless):
        raise UsageError(
            "an additional --cuda is a toolkit for the system, so it needs apt and sudo"
        )
    if request.libtorch and request.torch == "none":
        request = replace(request, torch=None, venv=None)
    if request.path and request.verb == "up" and not (request.venv or request.conda):
        request = replace(request, venv=request.path.rstrip("/") + "/.venv")
    has_environment = request.torch != "none" and request.needs_python
    for name in ("path", "with_", "requirement", "wheel", "conda", "kernel"):
        if name in request.typed and not has_environment:
            raise UsageError(f"{format_flag(name)} needs an environment, and this request has none")
    if request.conda and "/" in (request.python or ""):
        raise UsageError("--conda takes --python as a version, not as a path")
    no_system = (request.no_system and not request.rootless) or bool(request.conda)
    return replace(request, no_system=no_system)


def _reconcile_tools(request: Request) -> Request:
    for name in ("entry", "command", "prune"):
        if name in request.typed and not request.path:
            raise UsageError(
                f"{format_flag(name)} needs a project", "Name its folder, such as: wslcuda up ."
            )
    _require_sound_toolkit(request)
    if request.command and request.no_verify:
        raise UsageError("-- COMMAND is a check, so it cannot go with --no-verify")
    if "restart_docker" in request.typed and not request.docker:
        raise UsageError("--restart-docker needs --docker")
    if request.bundle_sha256 and not request.bundle:
        raise UsageError("--bundle-sha256 needs --bundle")
    has_environment = request.torch != "none" and request.needs_python
    if request.kernel and has_environment and "ipykernel" not in request.with_:
        return replace(request, with_=(*request.with_, "ipykernel"))
    return request


def _require_sound_toolkit(request: Request) -> None:
    if request.toolkit == "never" and "toolkit" in request.typed:
        if not request.path:
            raise UsageError("--toolkit never needs a project", "Without PATH, use --no-system.")
        if other := next((name for name in ASK_FOR_A_TOOLKIT if name in request.typed), None):
            raise UsageError(f"--toolkit never cannot go with {format_flag(other)}")
    if request.toolkit == "always" and {"toolkit", "no_system"} <= set(request.typed):
        raise UsageError("--toolkit always cannot go with --no-system", "--rootless needs no sudo.")


def _reconcile_rootless(request: Request) -> Request:
    """Let --toolkit-from imply --rootless, and a typed --no-system outrank a stored one."""
    if "no_system" in request.typed and not {"rootless", "toolkit_from"} & set(request.typed):
        return replace(request, rootless=None)
    is_implied = request.toolkit_from and request.rootless is None
    return replace(request, rootless=True) if is_implied else request


def _reconcile_local_installer(request: Request) -> Request:
    if request.local_installer_sha256 and not request.local_installer:
        raise UsageError("--local-installer-sha256 needs --local-installer")
    series = package_names.parse_installer_series(request.local_installer or "")
    if series and not cuda.is_admitted(request.cuda, series):
        raise UsageError(f"that local installer is for CUDA {series}, not {request.cuda}")
    return replace(request, cuda=series or request.cuda)


def _require_sound_hosts(request: Request) -> None:
    if request.limit and not request.inventory:
        raise UsageError(
            "--limit: it chooses among the hosts of an inventory", "Name an inventory with -i."
        )
    if (request.host or request.inventory) and (request.os or request.distro or request.arch):
        raise UsageError("--os, --distro and --arch describe a machine, so they take no -H or -i")
    others = request.host or request.inventory or request.os or request.distro or request.arch
    if request.from_ and (others or request.install_driver):
        raise UsageError("--from: a snapshot takes no -H, -i, --os, --distro or --install-driver")
    if request.from_ and (request.conda or request.libtorch):
        raise UsageError("--from: a snapshot holds nothing of --conda's or --libtorch's folder")
    if request.verb == "doctor" and request.venv and request.python:
        raise UsageError("--venv and --python each name the environment", "Give one of them.")
    if request.serial and request.no_verify and "no_verify" in request.typed:
        raise UsageError(
            "--serial gates each batch on the checks, so it cannot go with --no-verify"
        )


def _reconcile_cpu_and_cuda(request: Request) -> Request:
    """Choose between a CPU and a CUDA build. What was typed wins over what was stored."""
    names_cpu = (request.torch or "").endswith("+cpu")
    if names_cpu and request.verb == "up":
        hint = "For a CPU build's install command, try: wslcuda pick --torch " + str(request.torch)
        raise UsageError("up installs only CUDA builds of torch", hint)
    if not (request.cpu or names_cpu):
        return request
    names_cuda = bool(values.find_torch_series(request.torch))
    is_cpu_typed = ("torch" if names_cpu else "cpu") in request.typed
    is_cuda_typed = ("torch" if names_cuda else "cuda") in request.typed
    if not names_cuda and (not request.cuda or (is_cpu_typed and not is_cuda_typed)):
        return replace(request, cpu=True, cuda=None)
    if not names_cpu and is_cuda_typed and not is_cpu_typed:
        return replace(request, cpu=False)
    raise UsageError("a CPU build and a CUDA version were both asked for", "Drop one of the two.")
