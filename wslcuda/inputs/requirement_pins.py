"""Part the requirements into those that steer the choice of torch, and the additions."""

from dataclasses import replace

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement

from wslcuda.catalog import cuda, torch
from wslcuda.inputs import requirements_txt, steering
from wslcuda.machine.model import Machine
from wslcuda.settings import locations, values
from wslcuda.settings.request import Request
from wslcuda.solve import pythons
from wslcuda.target import Problem
from wslcuda.target.base import distributions
from wslcuda.target.envs import venv_state

_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "windows": ("win32", "Windows", "nt"),
    "macos": ("darwin", "Darwin", "posix"),
}


def steered(request: Request, machine: Machine) -> Request:
    was_typed = "requirement" in request.typed
    lines, index_series = requirements_txt.read(request.with_, request.requirement, was_typed)
    additions: list[str] = []
    of_torch: list[Requirement] = []
    for line in lines:
        each = requirements_txt.parse_line(line)
        name = (
            distributions.normalize_name(each.name)
            if each
            else line.rpartition("/")[2].partition("-")[0]
        )
        if name not in venv_state.MATCHED_SET or not (each or line.endswith(".whl")):
            additions.append(line)
        elif each is None or (each.url and _is_applicable(each, request, machine)):
            request = replace(
                request, wheel=(*request.wheel, *_parse_wheels(each.url if each else line))
            )
        elif _is_applicable(each, request, machine):
            of_torch.append(each)
            if "--hash" in line:
                warning = f"The file's hashes for {name} are not checked; its index's are."
                request = steering.noting(request, warning)
    request = steering.noting(request, additions=tuple(additions))
    return _by_pins(request, of_torch, index_series) if of_torch else request


def _parse_wheels(url: str | None) -> tuple[str, ...]:
    try:
        return tuple(map(str, locations.parse_wheels(url)))
    except ValueError as error:
        raise Problem("bad-setting", f"torch in the requirements: {error}") from None


def _by_pins(request: Request, of_torch: list[Requirement], index_series: str | None) -> Request:
    specifiers = [(each.name.lower(), spec) for each in of_torch for spec in each.specifier]
    limits = {
        name: ",".join(
            torch.strip_variant(str(spec)).replace("===", "==")
            for other, spec in specifiers
            if other == name
        )
        for name in (each.name.lower() for each in of_torch)
    }
    if request.torch and any(limits.values()):
        shown = ", ".join(name + each for name, each in limits.items() if each)
        return steering.noting(
            request, f"--torch {request.torch} overrides the requirements' {shown}."
        )
    exact = {name: spec.version for name, spec in specifiers if spec.operator in ("==", "===")}
    variants = {each.partition("+")[2] for each in exact.values()} - {""}
    if len(variants) > 1 or not all(each.startswith("cu") or request.cpu for each in variants):
        message = f"the requirements ask for torch's {' and '.join(sorted(variants))} build"
        version = torch.strip_variant(exact.get("torch", "any"))
        hint = "For one CUDA build instead, try: " + request.format_command(torch=version)
        raise Problem("bad-setting", message, hint=hint)
    series = values.find_torch_series("+" + min(variants, default="")) if not request.cpu else None
    if series and request.cuda and cuda.parse_major(series) != cuda.parse_major(request.cuda):
        raise Problem(
            "bad-setting", f"the requirements' torch is for CUDA {series}, not {request.cuda}"
        )
    version = torch.strip_variant(exact.get("torch", "")).removesuffix(".*")
    if version:
        request = replace(
            request, torch=version + (f"+{cuda.format_variant(series)}" if series else "")
        )
    if not request.cpu:
        request = replace(request, cuda=cuda.narrow(request.cuda, series or index_series))
    return steering.with_limits(request, limits)


def _is_applicable(requirement: Requirement, request: Request, machine: Machine) -> bool:
    system = machine.system
    python = (pythons.find_requested(request, machine) or machine.default_python or "3.12").rstrip(
        "t"
    )
    names = ("sys_platform", "platform_system", "os_name")
    arch = {"windows": "AMD64", "macos": system.platform.partition("-")[2]}.get(
        system.os, system.arch
    )
    traits = dict(zip(names, _SYSTEMS.get(system.os, ()), strict=False))
    traits |= {
        "platform_machine": arch,
        "python_version": python,
        "python_full_version": python + ".0",
    }
    try:
        return requirement.marker is None or requirement.marker.evaluate(traits)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise Problem(
            "bad-setting", f"the marker of {requirement.name} cannot be read: {error}"
        ) from None
