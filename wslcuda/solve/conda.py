"""Choose a CUDA build of torch from conda-forge. conda's own solver, on the host, does the rest."""

import itertools
import re
from collections.abc import Callable, Iterator

from wslcuda.catalog import cuda, torch
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Stack
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import filters, fit, solver, toolkits, warning_texts
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.envs import conda, venv_state
from wslcuda.target.envs.states import CondaPackage, CondaState

Resolver = Callable[[list[str], str], conda.Simulation]
"""Takes specs and the driver's CUDA, and returns what conda would do."""
Packages = dict[str, CondaPackage]

_NAMES = {"torch": "pytorch", "torchvision": "torchvision", "torchaudio": "torchaudio"}
# nvcc, and the headers that torch's own include.
_TOOLKIT = ["cuda-nvcc", "cuda-cudart-dev", "libcublas-dev", "libcusolver-dev", "libcusparse-dev"]
_FIRST_WITH_NVCC = 12
_NO_CHANGE: conda.Simulation = {"link": {}, "unlink": [], "download_bytes": 0}


def solve(
    request: Request, constraints: Constraints, machine: Machine, resolve: Resolver
) -> Solution:
    fit.require_host(request, constraints, machine)
    state = _get_state(machine)
    conda.require_usable(state)
    installed: Packages = state["conda_packages"]
    python = _read_python(installed) or constraints.python
    if constraints.python not in (None, python):
        message = f"{state['path']} has Python {python}, not {constraints.python}"
        hint = "Name another environment with --conda."
        raise Problem("other-python", message, ["An environment is never recreated."], hint)
    options = _list_series(request, constraints, machine)
    evidence: list[str] = []
    for specs, series in _list_attempts(request, constraints, machine, installed, options):
        specs += [*_format_python_specs(python), *_list_project_specs(constraints, installed)]
        is_open = any(re.search(r"[*<>!~]", spec) for spec in specs)
        is_met = not is_open and not conda.list_unmet(specs, installed)
        outcome = _NO_CHANGE if is_met else resolve(specs, series)
        if "failure" not in outcome:
            return _build_solution(request, constraints, machine, outcome)
        evidence = outcome["failure"]
    version = constraints.torch_version
    subject = f"torch {torch.strip_variant(version)}" if version else "torch"
    span = " to ".join(dict.fromkeys([options[0], options[-1]]))
    message = f"conda-forge has no build of {subject} for CUDA {span} that fits this environment"
    command = constraints.format_command(request, conda=None, no_system=True)
    hint = "For PyTorch's own wheels, try: " + command
    raise Problem("no-such-cuda-build", message, evidence, hint)


def build_resolver(request: Request, machine: Machine, link: Link, emit: Emit) -> Resolver:
    """Return the function that asks the host's own conda."""

    def resolve(specs: list[str], series: str) -> conda.Simulation:
        state = _get_state(machine)
        wanted: conda.Transaction = {
            "program": state["program"],
            "prefix": state["path"],
            "specs": specs,
            "cuda": series,
        }
        emit(Event("started", "resolve", host=link.name))
        try:
            return link.call(conda.simulate, wanted=wanted, user=request.user)
        finally:
            emit(Event("finished", "resolve", host=link.name))

    return resolve


def _get_state(machine: Machine) -> CondaState:
    state = machine.facts["conda"]
    assert state is not None, "the probe was not asked about a conda environment"
    return state


def _list_series(request: Request, constraints: Constraints, machine: Machine) -> list[str]:
    """List the series that are allowed and suit the machine, oldest first."""
    named = cuda.narrow(constraints.cuda, values.find_torch_series(constraints.torch))
    if named and not cuda.is_major(named):
        toolkits.require_known(named)
        toolkits.require(named, request, constraints, machine)
        return [named]
    admitted = toolkits.list_admitted(named)
    suitable = [
        series
        for series in admitted
        if not toolkits.find_error(series, request, constraints, machine)
    ]
    if not suitable:
        toolkits.require(max(admitted, key=cuda.parse_major), request, constraints, machine)
    return suitable


def _list_attempts(
    request: Request,
    constraints: Constraints,
    machine: Machine,
    installed: Packages,
    options: list[str],
) -> Iterator[tuple[list[str], str]]:
    """Yield specs with their series: what is there if it fits, else the newest.

    The attempts at the newest name ever fewer companions.
    """
    series = _read_series(installed)
    if series in options and not request.upgrade and _is_satisfied(constraints, installed):
        unfinished = _list_unfinished(machine)
        yield [*_pin_exactly(installed), *unfinished, *_list_tools(series, machine)], series
        return
    version = torch.strip_variant(constraints.torch_version or "*")
    if constraints.torch_version and version.count(".") < 2:
        version += ".*"
    # A build for the very series that was named comes before a newer release for another.
    builds = [f"cuda{options[0].replace('.', '')}*", "cuda*"] if len(options) == 1 else ["cuda*"]
    limits = _format_torch_limit(constraints)
    required = [name for name in constraints.limits if name != "torch"]
    names = constraints.packages or venv_state.MATCHED_SET
    companions = [name for name in names if name != "torch"]
    counts = [len(companions)] if constraints.packages else range(len(companions), -1, -1)
    for span, build, count in itertools.product(_list_spans(options, machine), builds, counts):
        others = [f"{name}=*=cuda*" for name in dict.fromkeys([*companions[:count], *required])]
        toolkit = [f"cuda-version>={span[0]},<={span[-1]}", *_list_tools(span[0], machine)]
        yield [f"pytorch={version}={build}", *limits, *others, *toolkit], span[-1]


def _list_spans(options: list[str], machine: Machine) -> Iterator[list[str]]:
    """Yield the series that come with nvcc, then the older ones; if possible, the driver's own."""
    for has_nvcc in (True, False):
        span = [series for series in options if _has_nvcc(series) == has_nvcc]
        if span:
            yield [series for series in span if fit.is_within_driver_cuda(series, machine)] or span


def _format_torch_limit(constraints: Constraints) -> list[str]:
    """Spell the requirements' range for torch, if conda reads it as pip does."""
    limit = constraints.limits.get("torch")
    if limit and re.fullmatch(r"([<>!]=?[\d.]+,?)+", limit.specifier or ""):
        return [f"pytorch{limit.specifier}"]
    return []


def _list_unfinished(machine: Machine) -> list[str]:
    """List the companions that a killed install was bringing with the torch that is there."""
    state = _get_state(machine)
    unmet = conda.list_unmet(state["begun"], state["conda_packages"])
    specs = {spec.partition("=")[0]: spec for spec in unmet}
    return [] if "pytorch" in specs else [specs[name] for name in _NAMES.values() if name in specs]


def _is_satisfied(constraints: Constraints, installed: Packages) -> bool:
    versions = _read_versions(installed)
    return (
        _read_torch_build(installed).startswith("cuda")
        and set(constraints.packages) <= set(versions)
        and torch.is_match(versions["torch"], constraints.torch_version)
        and not filters.find_unmet_constraint(versions, constraints)
    )


def _build_solution(
    request: Request, constraints: Constraints, machine: Machine, outcome: conda.Simulation
) -> Solution:
    state = _get_state(machine)
    staying = {
        name: package
        for name, package in state["conda_packages"].items()
        if name not in outcome["unlink"]
    }
    after: Packages = staying | outcome["link"]
    series, releases = _read_series(after), cuda.load_releases()
    build = re.match(r"cuda(\d+)", _read_torch_build(after))
    if not (series and series in releases and build):
        raise Problem("cpu-only-wheel", "conda would install a torch that is not a CUDA build")
    versions, built_for = _read_versions(after), cuda.parse_variant("cu" + build[1])
    if limit := filters.find_unmet_constraint(versions, constraints):
        raise Problem("requirements-not-met", f"conda-forge's torch {versions['torch']} is {limit}")
    if gpu := fit.find_unsupported_gpu(releases.get(built_for, releases[series]).targets, machine):
        evidence = [
            f"{fit.describe_gpu(gpu)}; torch {versions['torch']} is built with CUDA {built_for}."
        ]
        raise Problem(
            "gpu-too-new-for-wheel", "conda-forge's torch does not run on this GPU", evidence
        )
    stack = Stack(
        cuda=series,
        python=_read_python(after),
        variant="cu" + build[1],
        packages=versions,
        conda=state["path"],
    )
    specs = _pin_exactly(after) + _format_python_specs(stack.python) + _list_tools(series, machine)
    specs += _list_project_specs(constraints, after)
    if outcome is not _NO_CHANGE and not conda.list_unmet(specs, state["conda_packages"]):
        # Other packages are not ours to upgrade.
        return _build_solution(request, constraints, machine, _NO_CHANGE)
    warnings = [
        f"{name} is left out: conda-forge has no CUDA build of it for this torch."
        for name in constraints.packages or venv_state.MATCHED_SET
        if name not in versions and outcome["link"]
    ]
    if built_for != series and constraints.cuda == series and "pytorch" in outcome["link"]:
        warnings.append(warning_texts.describe_other_series(versions["torch"], built_for, series))
    if "cuda-nvcc" not in after and not machine.has_nvcc(series) and machine.system.os == "linux":
        warnings.append(
            "conda-forge has no nvcc before CUDA 12, so CUDA extensions will not compile. For the "
            f"system's toolkit, run: wslcuda up --cuda {series} --torch none"
        )
    return Solution(
        request=request,
        inputs=constraints,
        constraints=constraints,
        stack=stack,
        arch_list=solver.list_architectures(series, None, machine),
        warnings=warnings,
        conda={
            "specs": specs,
            "link": outcome["link"],
            "unlink": outcome["unlink"],
            "download_bytes": outcome["download_bytes"],
            "after": after,
        },
    )


def _list_project_specs(constraints: Constraints, packages: Packages) -> list[str]:
    """List the specs of a conda file. One that `packages` meet is pinned to what they have."""
    import rattler

    declared, specs = constraints.declared, []
    for line in [*declared.lines, *declared.only_in_conda]:
        if line.conda and line.name not in venv_state.MATCHED_SET:
            text = line.conda.replace("==", "=").removesuffix("*").removesuffix(".")
            spec = rattler.MatchSpec(line.conda)
            name, wanted = spec.name.normalized, rattler.VersionSpec(spec.version or "*")
            have = packages[name]["version"] if name in packages else None
            is_met = have and wanted.matches(rattler.Version(have))
            specs.append(f"{name}={have}" if is_met else text)
    return specs


def _has_nvcc(series: str) -> bool:
    return cuda.parse_major(series) >= _FIRST_WITH_NVCC


def _list_tools(series: str, machine: Machine) -> list[str]:
    if _has_nvcc(series) and machine.system.os == "linux":
        return ["pip", "ninja", *_TOOLKIT]
    return ["pip", "ninja"]


def _pin_exactly(packages: Packages) -> list[str]:
    pins = [
        f"{name}={packages[name]['version']}={packages[name]['build']}"
        for name in _NAMES.values()
        if name in packages
    ]
    return [*pins, f"cuda-version={_read_series(packages)}"]


def _read_torch_build(packages: Packages) -> str:
    return packages["pytorch"]["build"] if "pytorch" in packages else ""


def _read_versions(packages: Packages) -> dict[str, str]:
    """Return the versions of torch and its companions, by their names on PyPI."""
    return {
        pypi_name: packages[name]["version"]
        for pypi_name, name in _NAMES.items()
        if name in packages
    }


def _read_series(packages: Packages) -> str | None:
    return _read_minor_version(packages.get("cuda-version") or packages.get("cudatoolkit"))


def _read_python(packages: Packages) -> str | None:
    version = _read_minor_version(packages.get("python"))
    is_free_threaded = version and re.search(r"_cp\d+t$", packages["python"]["build"])
    return f"{version}t" if is_free_threaded else version


def _format_python_specs(python: str | None) -> list[str]:
    """Spell a Python for conda, which knows no version such as 3.13t."""
    if python and python.endswith("t"):
        return [f"python={python[:-1]}", "python-freethreading"]
    return [f"python={python}"] if python else []


def _read_minor_version(package: CondaPackage | None) -> str | None:
    return ".".join(package["version"].split(".")[:2]) if package else None
