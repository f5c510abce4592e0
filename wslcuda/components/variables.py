"""The variables of each role, for one solution."""

import msgspec

from wslcuda.components import local_installer
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import SETTINGS, Request
from wslcuda.solve import solver
from wslcuda.solve.solver import Solution
from wslcuda.target import Json

BUILD_DEPS = tuple(sorted({name for names in values.BUILD_DEPS.values() for name in names}))
ROOT_ROLES = (
    "dpkg_repair",
    "purge",
    "cuda_repo",
    "driver",
    "cuda_toolkit",
    "cuda_default",
    "cudnn",
    "build_deps",
)
ROLES = (*ROOT_ROLES, "torch", "conda", "libtorch", "verify")


def by_role(solution: Solution, machine: Machine) -> dict[str, Json]:
    """The roles that the request calls for, the driver aside. Names lack the role's prefix."""
    request = solution.request
    roles = (
        {} if solution.constraints.no_system else _of_the_system(solution, machine)
    ) | _of_the_owner(solution, machine)
    for name, setting in SETTINGS.items():
        for role, variable in (each.split(".") for each in setting.passed_to):
            roles.get(role, {})[variable] = getattr(request, name)
    if request.lock:
        locked = {
            "cuda_toolkit": {"versions": request.lock.toolkit},
            "build_deps": {"versions": request.lock.build_deps},
            "torch": {"wheels": msgspec.to_builtins(request.lock.wheels)},
        }
        roles = {role: each | locked.get(role, {}) for role, each in roles.items()}
    if roles and not request.no_verify:
        roles["verify"] = _of_verify(solution, machine)
    return roles


def _of_the_system(solution: Solution, machine: Machine) -> dict[str, Json]:
    request, stack = solution.request, solution.stack
    versions = {"version": stack.cuda, "extra_versions": stack.extra_toolkits}
    installer = local_installer.variables(request, solution.series, machine)
    roles: dict[str, Json] = {
        "purge": {
            "keep": [stack.cuda, *stack.extra_toolkits],
            "local_installer": bool(installer),
        },
        "cuda_repo": versions | installer,
        "cuda_toolkit": dict(versions),
    }
    if request.cudnn:
        major = None if request.cudnn == "auto" else int(request.cudnn)
        roles["cudnn"] = {"cuda": stack.cuda, "major": major}
    if not solution.constraints.no_build_deps:
        names = _choose_build_deps(request)
        headers = _python_headers(solution, machine) if "python3-dev" in names else []
        roles["build_deps"] = {"packages": names, "extra_packages": headers}
    return roles


def _of_the_owner(solution: Solution, machine: Machine) -> dict[str, Json]:
    request, stack = solution.request, solution.stack
    for_pip = {"additions": list(solution.constraints.additions)}
    roles: dict[str, Json] = {}
    if stack.venv:
        roles["torch"] = for_pip | {
            "venv": stack.venv,
            "python": solution.python,
            "packages": stack.packages,
            "extras": solution.extras,
            "files": solution.constraints.wheel_files,
            "index_url": stack.index_url,
            "cuda": stack.cuda,
            "arch_list": solution.arch_list,
        }
    if solution.conda:
        roles["conda"] = for_pip | {
            "prefix": stack.conda,
            "specs": solution.conda["specs"],
            "cuda": stack.cuda,
            "approved": solution.conda["unlink"],
        }
    if solution.libtorch_url:
        refresh = request.upgrade and solution.libtorch_url.endswith("latest.zip")
        roles["libtorch"] = {
            "path": stack.libtorch,
            "url": solution.libtorch_url,
            "refresh": refresh,
        }
    return {role: each | {"user": machine.owner.name} for role, each in roles.items()}


def _of_verify(solution: Solution, machine: Machine) -> Json:
    request, stack = solution.request, solution.stack
    return {
        "cuda": stack.cuda,
        "toolkit": not solution.constraints.no_system or machine.has_nvcc(stack.cuda),
        "extra_toolkits": {
            each: solver.list_architectures(each, None, machine) for each in stack.extra_toolkits
        },
        "venv": stack.venv,
        "conda": stack.conda,
        "libtorch": stack.libtorch,
        "user": machine.owner.name,
        "packages": stack.packages,
        "arch_list": solution.arch_list,
        **machine.select_check_gpus(request.no_gpu_check),
    }


def build_deps(roles: dict[str, Json]) -> list[str]:
    role = roles.get("build_deps")
    return [*role["packages"], *role["extra_packages"]] if role else []


def _choose_build_deps(request: Request) -> list[str]:
    if request.build_deps:
        return sorted({name for group in request.build_deps for name in values.BUILD_DEPS[group]})
    locked = request.lock and request.lock.build_deps
    return [name for name in BUILD_DEPS if not locked or name in locked]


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
