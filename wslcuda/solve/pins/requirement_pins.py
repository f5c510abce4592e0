"""Split the requirements into constraints on torch and its companions, and further packages."""

import re
from dataclasses import replace

from packaging.requirements import Requirement

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line, TorchIndex
from wslcuda.inputs.locked_lines import TORCHS_LIBRARIES
from wslcuda.machine.model import Machine
from wslcuda.settings import locations, values
from wslcuda.settings.request import Request
from wslcuda.solve import filters, fit, pythons, remembered
from wslcuda.solve.constraints import Constraint, Constraints
from wslcuda.target import Problem
from wslcuda.target.checks import known_limits
from wslcuda.target.envs import venv_state

_NUMBERED_AS_CUDA = r"nvidia-(cuda-(cupti|nvrtc|runtime)|nvtx)(-cu\d+)?"


def add_requirements(
    constraints: Constraints, request: Request, machine: Machine, declared: Declared
) -> Constraints:
    """Add what --with and the project's files ask for, with their markers judged for one Python."""
    constraints = replace(
        constraints, declared=declared, warnings=(*constraints.warnings, *declared.warnings)
    )
    constraints = _add_python(constraints, request, machine)
    python = pythons.find_requested(constraints, machine) or machine.default_python or "3.12"
    frozen = _find_frozen_libraries(declared)
    additions: list[str] = []
    wheels = list(constraints.wheel)
    for line in declared.lines:
        file_name = line.text.rpartition("/")[2]
        if line.name not in venv_state.MATCHED_SET:
            if re.fullmatch(r"torch(vision|audio)?-\d.*\.whl", file_name):
                wheels += _parse_wheels(line.text)
            elif line not in frozen and not (line.conda and request.conda):
                additions.append(line.text)
        elif not line.is_from_index and specs.applies(line, python, machine.system):
            wheels += _parse_wheels(str(specs.parse(line).url))
    constraints = replace(constraints, additions=tuple(additions), wheel=tuple(wheels))
    if matched := _list_matched(declared, python, machine):
        constraints = _add_matched_set(constraints, request, matched)
    hint = _find_frozen_series(frozen, constraints, machine) if frozen else None
    return _add_torch_index(constraints, request, machine, declared.torch_index or hint)


def admits_python(declared: Declared, python: str) -> bool:
    return all(specs.admits_python(line, python) for line in declared.pythons)


def keeps_torch_lines(declared: Declared, python: str, machine: Machine) -> bool:
    """Tell whether a pin of torch applies to that Python, where some Python has one."""
    if _list_matched(declared, python, machine):
        return True
    return not any(_list_matched(declared, f"3.{minor}", machine) for minor in range(6, 20))


def _list_matched(
    declared: Declared, python: str, machine: Machine
) -> list[tuple[Requirement, str]]:
    """List the requirements on torch and its companions, each with its source."""
    named = {"torch", *(line.name for line in declared.lines)}
    return [
        (specs.parse(line), line.source)
        for line in [*declared.lines, *declared.constraints]
        if line.name in venv_state.MATCHED_SET
        and line.name in named
        and line.is_from_index
        and specs.applies(line, python, machine.system)
    ]


def _add_python(constraints: Constraints, request: Request, machine: Machine) -> Constraints:
    """Settle the Python, if the files limit it or torch's lines depend on it."""
    declared, asked = constraints.declared, pythons.find_requested(constraints, machine)
    if asked:
        missed = [line for line in declared.pythons if not specs.admits_python(line, asked)]
        if missed and request.python:
            return constraints.add_warning(f"--python {asked} overrides {missed[0]}.")
        return constraints
    limits = [line for line in declared.lines if line.name in venv_state.MATCHED_SET]
    limits = [
        *declared.pythons,
        *(line for line in limits if "python" in line.text.partition(";")[2]),
    ]
    if not limits:
        return constraints
    admitted = [
        python
        for python in _list_pythons(constraints, request, machine)
        if admits_python(declared, python)
    ]
    if not admitted:
        message = "no Python that can be had meets the project's files"
        raise Problem(
            "no-such-python", message, list(map(str, limits)), "Name a Python with --python."
        )

    def rank(python: str) -> tuple[bool, bool]:
        asking = replace(
            constraints, limits=_merge_limits(_list_matched(declared, python, machine))
        )
        has_wheel = any(python in build.pythons for build in _list_builds(asking, machine))
        return keeps_torch_lines(declared, python, machine), has_wheel

    return constraints.pin("python", max(admitted, key=rank), limits[0].source)


def _list_pythons(constraints: Constraints, request: Request, machine: Machine) -> list[str]:
    """List the Pythons, the environment's own first."""
    place = remembered.find_venv(replace(request, venv=constraints.venv), machine)
    own = machine.get_venv_state(place or "").get("python")
    return [*filter(None, [own]), *pythons.list_obtainable(request, machine, None)]


def _list_builds(constraints: Constraints, machine: Machine) -> list[Build]:
    """List the catalog's builds that meet the constraints on torch itself."""
    limit = constraints.limits.get("torch")
    own = replace(constraints, limits={"torch": limit} if limit else {})
    return [
        build
        for build in torch.load_builds(machine.system.platform)
        if torch.is_match(build.torch, constraints.torch_version)
        and not filters.find_unmet_constraint({"torch": build.torch}, own)
        and (build.pypi or constraints.torch_mirror != "pypi")
    ]


def _find_frozen_libraries(declared: Declared) -> list[Line]:
    """List the lines in which a freeze has torch's own CUDA libraries. They only name its build."""
    libraries = [
        line
        for line in declared.lines
        if TORCHS_LIBRARIES.fullmatch(line.name or "") and not line.is_typed and "==" in line.text
    ]
    is_freeze = any(re.fullmatch(_NUMBERED_AS_CUDA, line.name or "") for line in libraries)
    return libraries if is_freeze and any(line.name == "torch" for line in declared.lines) else []


def _find_frozen_series(
    frozen: list[Line], constraints: Constraints, machine: Machine
) -> TorchIndex | None:
    """Return the series of those libraries. Of several, that of PyPI's torch counts."""
    named = {
        ".".join((specs.find_exact_version(line) or "").split(".")[:2]): line.source
        for line in frozen
        if re.fullmatch(_NUMBERED_AS_CUDA, line.name or "")
    }
    on_pypi = {build.cuda for build in _list_builds(constraints, machine) if build.pypi}
    series = max(named, key=lambda series: (series in on_pypi, series))
    return TorchIndex(series, named[series]) if series in cuda.load_releases() else None


def _add_torch_index(
    constraints: Constraints, request: Request, machine: Machine, named: TorchIndex | None
) -> Constraints:
    """Take the build that a file points to, if that runs here and nothing else names one."""
    if not named or constraints.cpu or request.lock:
        return constraints
    if named.is_cpu:
        return constraints.add_warning(
            f"{named.source} names torch's CPU build; a CUDA build is taken instead."
        )
    if named.is_nightly and constraints.nightly is None and not constraints.torch:
        constraints = replace(constraints, nightly=True)
    series = named.series
    if not series or values.find_torch_series(constraints.torch):
        return constraints
    if cuda.narrow(constraints.cuda, series) != series:
        return constraints.add_warning(f"--cuda overrides the CUDA {series} of {named.source}.")
    builds = [build for build in _list_builds(constraints, machine) if build.cuda == series]
    runs_here = constraints.nightly or any(
        not fit.find_unsupported_gpu(build.kernels, machine)
        and fit.is_driver_enough(series, machine)
        for build in builds
    )
    limit = next(
        filter(None, (known_limits.find(series, gpu.capability) for gpu in machine.gpus)), None
    )
    # The series is only the file's default, so it gives way where the release has a sound build.
    is_mended = limit and any(
        build.cuda == limit.mended_in for build in _list_builds(constraints, machine)
    )
    if runs_here and limit and is_mended and not constraints.cuda:
        warning = f"{named.source} names CUDA {series}, with which {limit.what_fails} fail here."
        return constraints.add_warning(warning).pin("cuda", limit.mended_in, named.source)
    if runs_here:
        return constraints.pin("cuda", series, named.source)
    why = "does not run on this machine" if builds else "has no such torch"
    return constraints.add_warning(f"{named.source} names CUDA {series}, which {why}.")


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
    if series and not constraints.cpu:
        series = cuda.narrow(constraints.cuda, series)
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
