"""From a request and a machine to one stack."""

from dataclasses import dataclass, field

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.results import Stack
from wslcuda.settings.request import Request
from wslcuda.solve import fit, installed, memory, wheels
from wslcuda.solve.listing import Index
from wslcuda.solve.wheels import Choice
from wslcuda.target import Problem, numbers, toolkit_state, venv_state

# Older torch breaks on NumPy 2, and its cpp_extension imports what setuptools 70 dropped.
_FIRST_MODERN_TORCH = (2, 3)
_TOOLS = ["pip", "ninja"]


@dataclass(frozen=True)
class Solution:
    request: Request
    """With the record's answers filled in."""
    stack: Stack
    arch_list: list[str]
    extras: list[str] = field(default_factory=list)
    python: str | None = None
    """What a new environment is made with: a path, or a version for uv to provide."""
    warnings: list[str] = field(default_factory=list)


def solve(request: Request, machine: Machine, index: Index | None) -> Solution:
    """Raises a Problem that names what binds. `advice.solve` adds the command that would work."""
    fit.require_host(request, machine)
    series = memory.series_in_mind(request, machine)
    return (
        _for_series(request, series, machine, index) if series else _best(request, machine, index)
    )


def _best(request: Request, machine: Machine, index: Index | None) -> Solution:
    """A toolkit that is there already, else the series of the newest torch that fits."""
    builds = sorted(
        (
            each
            for each in torch.builds(machine.system.arch)
            if request.torch in ("none", "any") or torch.matches(each.torch, request.torch)
        ),
        key=lambda each: (
            numbers(torch.public(each.torch)),
            fit.within_ceiling(each.cuda, machine),
            each.on_pypi,
            numbers(each.cuda),
        ),
        reverse=True,
    )
    present = sorted(
        machine.toolkits, key=lambda each: (each.default, numbers(each.version)), reverse=True
    )
    order = [each.version for each in present if not each.damaged] + [each.cuda for each in builds]
    problems = []
    for series in dict.fromkeys(order if builds else reversed(cuda.releases())):
        try:
            return _for_series(request, series, machine, index)
        except Problem as problem:
            if problem.code in ("mirror-unreachable", "bad-environment", "no-such-python"):
                raise
            problems.append(problem)
    raise problems[0]


def _for_series(request: Request, series: str, machine: Machine, index: Index | None) -> Solution:
    fit.require_known(series)
    if request.torch == "none":
        fit.require_toolkit(series, request, machine)
        return Solution(request, Stack(cuda=series), _arch_list(series, None, machine))
    request = memory.recall(request, series, machine)
    state = machine.venv_state(request.venv or "")
    python = _asked_python(request, machine)
    venv_state.require_usable(state, python)
    releases = wheels.candidates(request, series, machine)
    if releases and fit.unserved(cuda.releases()[series].targets, machine):
        fit.runnable(releases, series, machine)  # Its refusal is the more telling one.
    fit.require_toolkit(series, request, machine)
    choice = installed.kept(request, series, machine, state) or wheels.choose(
        request, series, machine, python or state.get("python"), index
    )
    is_old = numbers(choice.packages["torch"]) < _FIRST_MODERN_TORCH
    return Solution(
        request,
        Stack(
            cuda=series,
            python=choice.python,
            variant=choice.build.variant,
            index_url=choice.index_url,
            packages=choice.packages,
            venv=request.venv,
        ),
        _arch_list(series, choice, machine),
        _TOOLS + (["numpy<2", "setuptools<70", "wheel"] if is_old else ["numpy", "setuptools"]),
        _python_source(request, choice.python, machine),
        _warnings(request, series, choice, machine),
    )


def _asked_python(request: Request, machine: Machine) -> str | None:
    if not request.python or "/" not in request.python:
        return request.python
    for python in machine.pythons:
        if python.origin == "asked":
            return python.version
    raise Problem("no-such-python", f"{request.python} does not run as a Python 3")


def _python_source(request: Request, version: str, machine: Machine) -> str:
    if request.python and "/" in request.python:
        return machine.in_home(request.python)
    return version


def _arch_list(series: str, choice: Choice | None, machine: Machine) -> list[str]:
    """What both nvcc and the wheel's cpp_extension can compile for these GPUs."""
    targets = cuda.releases()[series].targets
    if choice:
        targets = tuple(
            each for each in targets if each in cuda.releases()[choice.build.cuda].targets
        )
    if not machine.gpus:
        return [each for each in targets if choice and each in choice.build.kernels]
    best = {cuda.best_target(targets, gpu.capability or "0.0") for gpu in machine.gpus}
    return sorted(filter(None, best), key=numbers)


def _warnings(request: Request, series: str, choice: Choice, machine: Machine) -> list[str]:
    build, version = choice.build, choice.packages["torch"]
    found = []
    if request.no_system and not machine.has_nvcc(series):
        found.append(
            f"There is no toolkit in {toolkit_state.home(series)}: torch runs, but CUDA "
            "extensions will not compile."
        )
    if choice.is_kept:
        return found
    if build.cuda != series:
        found.append(
            f"torch {version} is built for CUDA {build.cuda}, not {series}; the two share a "
            "major version."
        )
    if "torchaudio" not in choice.packages:
        found.append(
            f"torchaudio is left out: there is none for torch {version} on Python {choice.python}."
        )
    if torch.is_nightly(version) and not request.nightly:
        found.append(f"No release fits, so this is the nightly {version}.")
    if "existence" in build.unconfirmed and choice.index_url:
        found.append(f"That the index has torch {version} is unconfirmed.")
    if "kernels" in build.unconfirmed:
        found.append(
            f"The list of GPUs that torch {version} has kernels for is unconfirmed; verify "
            "reads the real one."
        )
    if not fit.within_ceiling(series, machine):
        found.append(
            f"CUDA {series} is newer than the driver's own: compiled kernels run, but PTX "
            "needs a newer driver."
        )
    return found
