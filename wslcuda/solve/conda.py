"""A CUDA build of torch from conda-forge. conda's own solver is handed in."""

import itertools
import re
from collections.abc import Callable, Iterator

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.results import Stack
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import filters, fit, solver, toolkits
from wslcuda.solve.solver import Solution
from wslcuda.target import Json, Problem
from wslcuda.target.envs import conda, venv_state

Resolver = Callable[[list[str], str], Json]
"""From specs and the driver's CUDA to what conda would do."""
Packages = dict[str, Json]

_NAMES = {"torch": "pytorch", "torchvision": "torchvision", "torchaudio": "torchaudio"}
# nvcc, and the headers that torch's own include.
_TOOLKIT = ["cuda-nvcc", "cuda-cudart-dev", "libcublas-dev", "libcusolver-dev", "libcusparse-dev"]
_FIRST_WITH_NVCC = 12
_NO_CHANGE: Json = {"link": {}, "unlink": [], "download_bytes": 0}


def solve(request: Request, machine: Machine, ask: Resolver) -> Solution:
    fit.require_host(request, machine)
    state = machine.evidence["conda"]
    conda.require_usable(state)
    have: Packages = state["conda_packages"]
    python = _read_python(have) or request.python
    if request.python not in (None, python):
        message = f"{state['path']} has Python {python}, not {request.python}"
        hint = "Name another environment with --conda."
        raise Problem("other-python", message, ["An environment is never recreated."], hint)
    options, why = _list_series(request, machine), []
    for specs, series in _list_attempts(request, machine, have, options):
        specs += _format_python_specs(python)
        is_met = not any("*" in each for each in specs) and not conda.list_unmet(specs, have)
        outcome = _NO_CHANGE if is_met else ask(specs, series)
        if "failure" not in outcome:
            return _build_solution(request, machine, outcome)
        why = outcome["failure"]
    wanted = (
        f"torch {torch.strip_variant(request.torch)}"
        if request.torch not in (None, "any")
        else "torch"
    )
    span = " to ".join(dict.fromkeys([options[0], options[-1]]))
    message = f"conda-forge has no build of {wanted} for CUDA {span} that fits this environment"
    hint = "For PyTorch's own wheels, try: " + request.format_command(conda=None, no_system=True)
    raise Problem("no-such-cuda-build", message, why, hint)


def _list_series(request: Request, machine: Machine) -> list[str]:
    """Oldest first."""
    named = cuda.narrow(request.cuda, values.find_torch_series(request.torch))
    if named and not cuda.is_major(named):
        toolkits.require_known(named)
        toolkits.require(named, request, machine)
        return [named]
    admitted = toolkits.list_admitted(named)
    suitable = [each for each in admitted if not toolkits.find_error(each, request, machine)]
    if not suitable:
        toolkits.require(max(admitted, key=cuda.parse_major), request, machine)
    return suitable


def _list_attempts(
    request: Request, machine: Machine, have: Packages, options: list[str]
) -> Iterator[tuple[list[str], str]]:
    """What is there if that fits; then the newest, with as many companions as resolve."""
    named = [name for name in request.steering.limits if name != "torch"]
    series, wanted = _read_series(have), None if request.torch == "any" else request.torch
    if (
        series in options
        and not request.upgrade
        and _is_cuda_build(have)
        and _is_satisfied(request, have, wanted)
    ):
        yield (
            [*_pin_exactly(have), *_list_unfinished(machine), *_list_tools(series, machine)],
            series,
        )
        return
    version = torch.strip_variant(wanted or "")
    spec = f"pytorch={version + '.*' * (version.count('.') < 2) if version else '*'}"
    # A build for the very series that was named comes before a newer release for another.
    builds = [f"cuda{options[0].replace('.', '')}*", "cuda*"] if len(options) == 1 else ["cuda*"]
    limit = request.steering.limits.get("torch", "")
    limits = ["pytorch" + limit] * bool(re.fullmatch(r"([<>!]=?[\d.]+,?)+", limit))
    companions = [name for name in request.packages or venv_state.MATCHED_SET if name != "torch"]
    counts = [len(companions)] if request.packages else range(len(companions), -1, -1)
    for has_nvcc in (True, False):
        span = [
            each for each in options if (cuda.parse_major(each) >= _FIRST_WITH_NVCC) == has_nvcc
        ]
        span = [each for each in span if fit.is_within_driver_cuda(each, machine)] or span
        for build, count in itertools.product(builds, counts) if span else ():
            more = [f"{name}=*=cuda*" for name in dict.fromkeys([*companions[:count], *named])]
            line = f"cuda-version>={span[0]},<={span[-1]}"
            yield (
                [f"{spec}={build}", *limits, *more, line, *_list_tools(span[0], machine)],
                span[-1],
            )


def _list_unfinished(machine: Machine) -> list[str]:
    """The companions that an unfinished install was bringing with the torch that is there."""
    state = machine.evidence["conda"]
    lacking = conda.list_unmet(state["begun"], state["conda_packages"])
    by_name = {each.partition("=")[0]: each for each in lacking}
    return [] if "pytorch" in by_name else [by_name[n] for n in _NAMES.values() if n in by_name]


def _is_satisfied(request: Request, have: Packages, wanted: str | None) -> bool:
    versions = _read_versions(have)
    is_whole = set(request.packages) <= set(versions)
    return (
        is_whole
        and torch.is_match(versions["torch"], wanted)
        and not filters.find_unmet_constraint(versions, request)
    )


def _build_solution(request: Request, machine: Machine, outcome: Json) -> Solution:
    state = machine.evidence["conda"]
    staying = {
        name: each
        for name, each in state["conda_packages"].items()
        if name not in outcome["unlink"]
    }
    after: Packages = staying | outcome["link"]
    series = _read_series(after)
    build = re.match(r"cuda(\d+)", after.get("pytorch", {}).get("build", ""))
    if not (series in cuda.load_releases() and series and build):
        raise Problem("cpu-only-wheel", "conda would install a torch that is not a CUDA build")
    versions, built_for = _read_versions(after), cuda.parse_variant("cu" + build[1])
    if limit := filters.find_unmet_constraint(versions, request):
        raise Problem("requirements-not-met", f"conda-forge's torch {versions['torch']} is {limit}")
    targets = cuda.load_releases().get(built_for, cuda.load_releases()[series]).targets
    if gpu := fit.find_unsupported_gpu(targets, machine):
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
    specs = [
        *_pin_exactly(after),
        *_format_python_specs(stack.python),
        *_list_tools(series, machine),
    ]
    if outcome is not _NO_CHANGE and not conda.list_unmet(specs, state["conda_packages"]):
        return _build_solution(
            request, machine, _NO_CHANGE
        )  # Other packages are not ours to upgrade.
    warnings = [
        f"{name} is left out: conda-forge has no CUDA build of it for this torch."
        for name in request.packages or venv_state.MATCHED_SET
        if name not in versions and outcome["link"]
    ]
    if built_for != series and request.cuda == series and "pytorch" in outcome["link"]:
        warnings.append(
            f"torch {versions['torch']} is built for CUDA {built_for}, not {series}; the two share "
            "a major version."
        )
    if "cuda-nvcc" not in after and not machine.has_nvcc(series) and machine.system.os == "linux":
        warnings.append(
            "conda-forge has no nvcc before CUDA 12, so CUDA extensions will not compile. For the "
            f"system's toolkit, run: wslcuda up --cuda {series} --torch none"
        )
    arch_list = solver.list_architectures(series, None, machine)
    work = outcome | {"specs": specs, "after": after}
    return Solution(request, stack, arch_list, warnings=warnings, conda=work)


def _list_tools(series: str, machine: Machine) -> list[str]:
    has_nvcc = cuda.parse_major(series) >= _FIRST_WITH_NVCC and machine.system.os == "linux"
    return ["pip", "ninja", *_TOOLKIT * has_nvcc]


def _pin_exactly(packages: Packages) -> list[str]:
    names = [name for name in _NAMES.values() if name in packages]
    line = [f"cuda-version={_read_series(packages)}"]
    return ["{}={version}={build}".format(name, **packages[name]) for name in names] + line


def _is_cuda_build(packages: Packages) -> bool:
    return bool(packages.get("pytorch", {}).get("build", "").startswith("cuda"))


def _read_versions(packages: Packages) -> dict[str, str]:
    return {name: packages[own]["version"] for name, own in _NAMES.items() if own in packages}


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


def _read_minor_version(package: Json | None) -> str | None:
    return ".".join(package["version"].split(".")[:2]) if package else None
