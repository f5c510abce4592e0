"""Fill in the result of `pick`: solve, explain, and write the commands."""

from dataclasses import replace

import msgspec

from wslcuda import formats
from wslcuda.catalog import torch
from wslcuda.hosts.link import Link
from wslcuda.index import listing, open_index
from wslcuda.machine import described
from wslcuda.machine.model import Machine
from wslcuda.results import Pick, UsageError
from wslcuda.settings.request import Request, list_settings
from wslcuda.solve import entry, pythons, reasons, toolkits
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.toolchain import sources

# `up` takes these too, but runs on the real machine.
_NOT_PASSED_TO_UP = ("gpu", "driver", "offline")


def fill_pick(request: Request, machine: Machine, link: Link, result: Pick) -> None:
    """Fill in `result`, or raise the refusal."""
    format_name, constraints = (
        request.format or "pip",
        entry.read_constraints(request, machine, link),
    )
    if format_name == "dockerfile":
        python = pythons.find_requested(constraints, machine) or machine.default_python or ""
        if python.endswith("t"):
            raise UsageError("Docker has no official image of a free-threaded Python")
        if machine.system.os != "linux" or request.names_packages:
            machine = _describe_container(machine, request.names_packages)
        if request.names_packages:
            constraints = entry.read_constraints(request, machine, link)
    if format_name == "libtorch":
        constraints = constraints.pin("python", None, "--format libtorch")
        constraints = replace(constraints, torch_mirror=constraints.index_mirror)
        machine = msgspec.structs.replace(machine, pythons=[])
    result.system, result.driver, result.gpus = str(machine.system), machine.driver, machine.gpus
    solution = _solve_or_use_catalog(request, constraints, machine, link)
    _explain(solution, machine, format_name, result)


def _explain(solution: Solution, machine: Machine, format_name: str, result: Pick) -> None:
    stack = solution.stack
    result.stack, result.warnings = stack, solution.warnings
    result.reasons = reasons.list_reasons(solution)
    result.passed_over = reasons.list_passed_over(solution)
    if stack.packages:
        result.text = formats.render(format_name, solution)
        result.warnings += formats.list_warnings(format_name, solution)
    if format_name == "libtorch":
        packages = {"torch": stack.packages["torch"]}
        result.stack = msgspec.structs.replace(stack, python=None, packages=packages)
        return
    result.up_command = _format_up_command(solution, machine)
    default = machine.default_python
    is_other_python = stack.python and default and default != stack.python
    if is_other_python and format_name in ("pip", "requirements"):
        result.warnings.append(
            f"This is for Python {stack.python}, not the machine's own {default}. "
            "--format uv also makes such an environment."
        )


def _solve_or_use_catalog(
    request: Request, constraints: Constraints, machine: Machine, link: Link
) -> Solution:
    """Fall back on the catalog if the index gives no answer, unless only the index could know."""
    try:
        return entry.solve(
            request, constraints, machine, open_index(request, machine), link, lambda _: None
        )
    except Problem as problem:
        if problem.code not in listing.NO_ANSWER or _needs_index(request, constraints, machine):
            raise
        why = "; ".join([f"{problem.message} [{problem.code}]", *problem.evidence])
        notice = f"This answer is from the catalog alone, because {why.rstrip('.')}."
        remedy = problem.hint
    try:
        solution = entry.solve(request, constraints, machine, None, link, lambda _: None)
    except Problem as refusal:
        refusal.evidence.append(notice)
        raise
    return replace(solution, warnings=[f"{notice} {remedy or ''}".strip(), *solution.warnings])


def _needs_index(request: Request, constraints: Constraints, machine: Machine) -> bool:
    version = constraints.torch_version
    if constraints.nightly:
        return request.format != "libtorch" or bool(version)
    catalog = torch.load_builds(machine.system.platform)
    is_known = any(torch.is_match(build.torch, version) for build in catalog)
    return not is_known and parse_version(version or "") >= (2,)


def _describe_container(machine: Machine, has_packages: bool) -> Machine:
    """Describe the Linux that Docker runs. Further packages are chosen for the image's distro."""
    from wslcuda.formats.dockerfile import DISTRO

    kind = "wsl2" if machine.system.has_windows_driver else "linux"
    linux = described.build_machine(
        Request(os=kind, arch=machine.system.arch, distro=DISTRO if has_packages else None)
    )
    return msgspec.structs.replace(linux, gpus=machine.gpus, driver=machine.driver)


def _format_up_command(solution: Solution, machine: Machine) -> str | None:
    request, constraints, series = solution.request, solution.constraints, solution.stack.cuda
    if not series and machine.system.os != "macos":
        return None
    passed = set(list_settings("up")).difference(_NOT_PASSED_TO_UP)
    changes: dict[str, object] = {name: None for name in request.typed if name not in passed}
    if series and machine.system.os == "linux" and not constraints.on_demand:
        has_apt = machine.system.apt or (machine.system.is_described and not request.distro)
        is_risky = bool(toolkits.find_install_risk(series, request, constraints, machine))
        fits_in_home = sources.has_series("nvidia", series) and not constraints.no_system
        changes["rootless" if fits_in_home else "no_system"] = (
            constraints.no_system or not has_apt or is_risky or None
        )
    return solution.format_command(verb="up", cuda=series, **changes)
