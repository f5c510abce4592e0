"""The variables of each role, for one solution."""

import msgspec

from wslcuda.machine.model import Machine
from wslcuda.solve.solver import Solution
from wslcuda.target import Json

BUILD_DEPS = (
    "gdal-bin",
    "libfreetype-dev",
    "libgdal-dev",
    "libjpeg-dev",
    "pkg-config",
    "python3-dev",
    "zlib1g-dev",
)
ROOT_ROLES = ("dpkg_repair", "purge", "cuda_repo", "driver", "cuda_toolkit", "build_deps")
ROLES = (*ROOT_ROLES, "torch", "verify")


def by_role(solution: Solution, machine: Machine) -> dict[str, Json]:
    """The roles that the request calls for, the driver aside. Names lack the role's prefix."""
    request, stack = solution.request, solution.stack
    roles: dict[str, Json] = {}
    if not request.no_system:
        roles["purge"] = {
            "mode": request.purge,
            "keep": [stack.cuda],
            "mirror": request.cuda_mirror,
        }
        roles["cuda_repo"] = {
            "version": stack.cuda,
            "mirror": request.cuda_mirror,
            "key": request.cuda_key,
        }
        roles["cuda_toolkit"] = {"version": stack.cuda}
        if not request.no_build_deps:
            roles["build_deps"] = {"extra_packages": _python_headers(solution, machine)}
    if stack.venv:
        roles["torch"] = {
            "venv": stack.venv,
            "user": machine.owner.name,
            "python": solution.python,
            "packages": stack.packages,
            "extras": solution.extras,
            "index_url": stack.index_url,
            "cuda": stack.cuda,
            "arch_list": solution.arch_list,
            "pypi_mirror": request.pypi_mirror,
            "python_mirror": request.python_mirror,
        }
    if request.lock:
        locked = {
            "cuda_toolkit": {"versions": request.lock.toolkit},
            "build_deps": {"versions": request.lock.build_deps},
            "torch": {"wheels": msgspec.to_builtins(request.lock.wheels)},
        }
        roles = {role: each | locked.get(role, {}) for role, each in roles.items()}
    if not request.no_verify:
        served = machine.served_devices
        roles["verify"] = {
            "cuda": stack.cuda,
            "toolkit": not request.no_system or machine.has_nvcc(solution.series),
            "venv": stack.venv,
            "user": machine.owner.name,
            "packages": stack.packages,
            "capabilities": [gpu.capability for gpu in machine.gpus],
            "arch_list": solution.arch_list,
            "gpu": bool(served) and not request.no_gpu_check,
            "devices": served if len(served) < len(machine.found_gpus) else [],
        }
    return roles


def build_deps(roles: dict[str, Json]) -> list[str]:
    return [*BUILD_DEPS, *roles["build_deps"]["extra_packages"]] if "build_deps" in roles else []


def for_playbook(roles: dict[str, Json]) -> Json:
    prefixed = {
        f"{role}_{name}": value
        for role, variables in roles.items()
        for name, value in variables.items()
        if value is not None
    }
    return {**prefixed, "__wslcuda_roles": list(roles)}


def _python_headers(solution: Solution, machine: Machine) -> list[str]:
    """python3-dev covers the default Python, and uv's bring their own."""
    others = [each.version for each in machine.pythons if each.origin == "system"]
    version = solution.stack.python or ""
    is_packaged = f"python{version}" in machine.evidence["dpkg"]["installed"]
    return [f"python{version}-dev"] if version in others and is_packaged else []
