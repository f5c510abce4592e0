"""`pick`'s way through: solve, explain, and write the commands."""

from dataclasses import replace

import msgspec

from wslcuda import formats
from wslcuda.catalog import torch
from wslcuda.index import open_index
from wslcuda.machine import described
from wslcuda.machine.model import Machine
from wslcuda.results import Pick, UsageError
from wslcuda.settings import values
from wslcuda.settings.request import Request, list_settings
from wslcuda.solve import advice, listing, pythons, reasons, toolkits
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version


def fill_pick(request: Request, machine: Machine, result: Pick) -> None:
    """Fills in `result`, or raises the refusal."""
    name = request.format or "pip"
    if machine.system.os == "macos" and "cuda" not in request.typed:
        is_cpu = not values.find_torch_series(request.torch)
        request = replace(request, cpu=is_cpu, cuda=None)
    if name == "dockerfile":
        if (pythons.find_requested(request, machine) or machine.default_python or "").endswith("t"):
            raise UsageError("Docker has no official image of a free-threaded Python")
        machine = machine if machine.system.os == "linux" else _describe_container(machine)
    if name == "libtorch":
        mirror = None if request.torch_mirror == "pypi" else request.torch_mirror
        request = replace(request, python=None, torch_mirror=mirror)
        machine = msgspec.structs.replace(machine, pythons=[])
    result.system, result.driver, result.gpus = str(machine.system), machine.driver, machine.gpus
    _explain(_solve_or_use_catalog(request, machine), machine, name, result)


def _explain(solution: Solution, machine: Machine, name: str, result: Pick) -> None:
    stack = solution.stack
    result.stack, result.warnings = stack, solution.warnings
    result.reasons, result.passed_over = (
        reasons.list_reasons(solution),
        reasons.list_passed_over(solution),
    )
    if stack.packages:
        result.text = formats.render(name, solution)
        result.warnings += formats.list_warnings(name, solution)
    if name == "libtorch":
        alone = {"torch": stack.packages["torch"]}
        result.stack = msgspec.structs.replace(stack, python=None, packages=alone)
        return
    result.up_command = _format_up_command(solution, machine)
    own = machine.default_python
    if stack.python and own and own != stack.python and name in ("pip", "requirements"):
        result.warnings.append(
            f"This is for Python {stack.python}, not the machine's own {own}. "
            "--format uv also makes such an environment."
        )


def _solve_or_use_catalog(request: Request, machine: Machine) -> Solution:
    """From the catalog if the index gives no answer, unless only the index could know."""
    try:
        return advice.solve(request, machine, open_index(request, machine))
    except Problem as problem:
        if problem.code not in listing.NO_ANSWER or _needs_index(request, machine):
            raise
        why = "; ".join([f"{problem.message} [{problem.code}]", *problem.evidence])
        notice = f"This answer is from the catalog alone, because {why.rstrip('.')}."
        remedy = problem.hint
    try:
        solution = advice.solve(request, machine, None)
    except Problem as refusal:
        refusal.evidence.append(notice)
        raise
    return replace(solution, warnings=[f"{notice} {remedy or ''}".strip(), *solution.warnings])


def _needs_index(request: Request, machine: Machine) -> bool:
    wanted = None if request.torch == "any" else request.torch
    if request.nightly:
        return request.format != "libtorch" or bool(wanted)
    catalog = torch.load_builds(machine.system.platform)
    is_known = any(torch.is_match(each.torch, wanted) for each in catalog)
    return not is_known and parse_version(wanted or "") >= (2,)


def _describe_container(machine: Machine) -> Machine:
    """Under Windows and macOS, Docker runs Linux."""
    system = machine.system
    linux = described.build_machine(
        Request(os="wsl2" if system.os == "windows" else "linux", arch=system.arch)
    )
    return msgspec.structs.replace(linux, gpus=machine.gpus, driver=machine.driver)


def _format_up_command(solution: Solution, machine: Machine) -> str | None:
    request, stack = solution.request, solution.stack
    if not stack.cuda and machine.system.os != "macos":
        return None
    shared = tuple(
        name
        for name in request.typed
        if name in list_settings("up") and name not in ("gpu", "driver", "offline")
    )
    if not stack.cuda or machine.system.os != "linux":
        return replace(request, verb="up", typed=shared).format_command(cuda=stack.cuda)
    has_apt = machine.system.apt or machine.system.is_described
    no_system = (
        request.no_system
        or not has_apt
        or bool(toolkits.find_install_risk(stack.cuda, request, machine))
    )
    return replace(request, verb="up", typed=shared).format_command(
        cuda=stack.cuda, no_system=no_system
    )
