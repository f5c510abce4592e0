"""Split the requirements into constraints on torch and its companions, and further packages."""

from dataclasses import replace

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement

from wslcuda.catalog import cuda, torch
from wslcuda.inputs import requirements_txt
from wslcuda.machine.model import Machine
from wslcuda.settings import locations, values
from wslcuda.settings.request import Request
from wslcuda.solve import pythons
from wslcuda.solve.constraints import Constraint, Constraints
from wslcuda.target import Problem
from wslcuda.target.base import distributions
from wslcuda.target.envs import venv_state

_SYSTEM_MARKERS = {
    "linux": {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    "windows": {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
    "macos": {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
}


def add_requirements(constraints: Constraints, request: Request, machine: Machine) -> Constraints:
    """Read --with and the requirements files, and add what they ask for."""
    was_typed = "requirement" in request.typed
    lines, index_series = requirements_txt.read(request.with_, request.requirement, was_typed)
    additions: list[str] = []
    wheels = list(constraints.wheel)
    matched: list[tuple[Requirement, str]] = []
    for line, source in lines.items():
        requirement = requirements_txt.parse_line(line)
        if requirement is None:
            name = line.rpartition("/")[2].partition("-")[0]
            if name in venv_state.MATCHED_SET and line.endswith(".whl"):
                wheels += _parse_wheels(line)
            else:
                additions.append(line)
            continue
        name = distributions.normalize_name(requirement.name)
        if name not in venv_state.MATCHED_SET:
            additions.append(line)
        elif not _is_applicable(requirement, constraints, machine):
            continue
        elif requirement.url:
            wheels += _parse_wheels(requirement.url)
        else:
            matched.append((requirement, source))
            if "--hash" in line:
                warning = f"The file's hashes for {name} are not checked; its index's are."
                constraints = constraints.add_warning(warning)
    constraints = replace(constraints, additions=tuple(additions), wheel=tuple(wheels))
    return _add_matched_set(constraints, request, matched, index_series) if matched else constraints


def add_limits(constraints: Constraints, limits: dict[str, Constraint]) -> Constraints:
    """Add limits on torch and its companions. A companion that has one is installed."""
    packages = constraints.packages
    if packages:
        packages = tuple(name for name in venv_state.MATCHED_SET if name in (*packages, *limits))
    return replace(
        constraints,
        packages=packages,
        limits=constraints.limits | limits,
        limited_torch=constraints.torch,
    )


def _parse_wheels(url: str) -> tuple[str, ...]:
    try:
        return tuple(map(str, locations.parse_wheels(url)))
    except ValueError as error:
        raise Problem("bad-setting", f"torch in the requirements: {error}") from None


def _add_matched_set(
    constraints: Constraints,
    request: Request,
    matched: list[tuple[Requirement, str]],
    index_series: str | None,
) -> Constraints:
    """Add the requirements on torch and its companions, each of which comes with its source."""
    limits = _merge_limits(matched)
    shown = ", ".join(str(limit) for limit in limits.values() if limit.specifier)
    if constraints.torch and shown:
        warning = f"--torch {constraints.torch} overrides the requirements' {shown}."
        return constraints.add_warning(warning)
    exact = {
        requirement.name.lower(): specifier.version
        for requirement, _ in matched
        for specifier in requirement.specifier
        if specifier.operator in ("==", "===")
    }
    series = _find_series(constraints, request, exact)
    if version := torch.strip_variant(exact.get("torch", "")).removesuffix(".*"):
        if series:
            version += "+" + cuda.format_variant(series)
        constraints = constraints.pin("torch", version, limits["torch"].source)
    if not constraints.cpu:
        series = cuda.narrow(constraints.cuda, series or index_series)
        constraints = constraints.pin("cuda", series, _join_sources(matched))
    return add_limits(constraints, limits)


def _merge_limits(matched: list[tuple[Requirement, str]]) -> dict[str, Constraint]:
    """Return one limit for each package, without variants."""
    by_name: dict[str, list[tuple[Requirement, str]]] = {}
    for requirement, source in matched:
        by_name.setdefault(requirement.name.lower(), []).append((requirement, source))
    limits = {}
    for name, lines in by_name.items():
        specifiers = (
            torch.strip_variant(str(specifier)).replace("===", "==")
            for requirement, _ in lines
            for specifier in requirement.specifier
        )
        limits[name] = Constraint(name, ",".join(specifiers), _join_sources(lines))
    return limits


def _join_sources(lines: list[tuple[Requirement, str]]) -> str:
    return "; ".join(dict.fromkeys(source for _, source in lines))


def _find_series(constraints: Constraints, request: Request, exact: dict[str, str]) -> str | None:
    """Return the series that the exact versions name, if they agree with each other and --cuda."""
    variants = {version.partition("+")[2] for version in exact.values()} - {""}
    is_usable = constraints.cpu or all(variant.startswith("cu") for variant in variants)
    if len(variants) > 1 or not is_usable:
        message = f"the requirements ask for torch's {' and '.join(sorted(variants))} build"
        version = torch.strip_variant(exact.get("torch", "any"))
        command = constraints.format_command(request, torch=version)
        raise Problem("bad-setting", message, hint="For one CUDA build instead, try: " + command)
    if constraints.cpu or not variants:
        return None
    series = values.find_torch_series("+" + variants.pop())
    if series and constraints.cuda and not cuda.is_same_major(series, constraints.cuda):
        message = f"the requirements' torch is for CUDA {series}, not {constraints.cuda}"
        raise Problem("bad-setting", message)
    return series


def _is_applicable(requirement: Requirement, constraints: Constraints, machine: Machine) -> bool:
    """Evaluate a requirement's marker for the host, which may not be this machine."""
    system = machine.system
    python = pythons.find_requested(constraints, machine) or machine.default_python or "3.12"
    arch_by_os = {"windows": "AMD64", "macos": system.platform.partition("-")[2]}
    markers = _SYSTEM_MARKERS.get(system.os, {}) | {
        "platform_machine": arch_by_os.get(system.os, system.arch),
        "python_version": python.rstrip("t"),
        "python_full_version": python.rstrip("t") + ".0",
    }
    try:
        return requirement.marker is None or requirement.marker.evaluate(markers)
    except (UndefinedComparison, UndefinedEnvironmentName) as error:
        raise Problem(
            "bad-setting", f"the marker of {requirement.name} cannot be read: {error}"
        ) from None
