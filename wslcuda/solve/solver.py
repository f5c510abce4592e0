"""From a request and a machine to one stack."""

from dataclasses import dataclass, field, replace

from msgspec import structs

from wslcuda.catalog import cuda, libtorch, torch
from wslcuda.machine.model import Machine
from wslcuda.results import Stack
from wslcuda.settings.request import Request
from wslcuda.solve import fit, installed, listing, pythons, remembered, search, toolkits
from wslcuda.solve.listing import Index
from wslcuda.solve.queries import Query
from wslcuda.solve.search import Choice
from wslcuda.target import Json, Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_state

# Refusals that another series would not mend.
_ERRORS_OF_EVERY_SERIES = (*listing.NO_ANSWER, "bad-environment", "no-such-python")


@dataclass(frozen=True)
class Solution:
    request: Request
    """With the record's answers filled in."""
    stack: Stack
    arch_list: list[str]
    choice: Choice | None = None
    question: Query | None = None
    """What `choice` answers. Its series is None where the solver was free to choose one."""
    extras: list[str] = field(default_factory=list)
    python: str | None = None
    """What a new environment is made with: a path, or a version for uv to provide."""
    warnings: list[str] = field(default_factory=list)
    reuses_toolkit: bool = False
    """Whether the series was chosen because it is here already."""

    libtorch_url: str | None = None
    conda: Json | None = None
    """Its exact `specs`, what conda would `link` and `unlink`, and the packages `after` that."""

    @property
    def series(self) -> str:
        """For a stack that has a toolkit."""
        assert self.stack.cuda is not None
        return self.stack.cuda


def solve(request: Request, machine: Machine, index: Index | None) -> Solution:
    """Raises a Problem that names what binds. `advice.solve` adds the command that would work."""
    solution = _solve(request, machine, index if request.needs_python or request.format else None)
    named = (
        _choose_toolkit(each, request, machine) if cuda.is_major(each) else each
        for each in request.extra_toolkits
    )
    extra = [each for each in dict.fromkeys(named) if each != solution.stack.cuda]
    for series in extra:
        try:
            toolkits.require_known(series)
            toolkits.require(series, request, machine)
        except Problem as problem:
            others = tuple(each for each in extra if each != series)
            problem.hint = "Without that toolkit, try: " + request.format_command(
                extra_toolkits=others
            )
            raise
    return replace(solution, stack=structs.replace(solution.stack, extra_toolkits=extra))


def _solve(request: Request, machine: Machine, index: Index | None) -> Solution:
    fit.require_host(request, machine)
    series = remembered.find_implied_series(request, machine)
    if request.torch == "none":
        return _solve_toolkit_only(request, series, machine)
    if series or request.cpu:
        return _solve_for_series(request, series, machine, index)
    here = dict.fromkeys(
        [*toolkits.list_installed(machine), *remembered.list_series_with_torch(machine, request)]
    )
    for each in () if request.cuda and request.upgrade else here:
        try:
            if cuda.is_admitted(request.cuda, each):
                return replace(
                    _solve_for_series(request, each, machine, index), reuses_toolkit=True
                )
        except Problem as problem:
            if problem.code in _ERRORS_OF_EVERY_SERIES:
                raise
    if request.cuda:
        return _solve_for_major(request, machine, index)
    question = build_open_query(request, machine, index)
    best = search.choose(question)
    if not request.needs_venv:
        return _build_solution(question, best)
    # Now the environment is known, and may hold a Python or a torch already.
    return _solve_for_series(request, best.series, machine, index)


def build_open_query(request: Request, machine: Machine, index: Index | None) -> Query:
    state = machine.get_venv_state(machine.resolve_in_home(request.venv)) if request.venv else {}
    python = pythons.find_requested(request, machine) or state.get("python")
    return Query(request, machine, index, python=python)


def _solve_for_major(request: Request, machine: Machine, index: Index | None) -> Solution:
    """Take the newest series of a major version that has a torch of its own which fits."""
    wanted = None if request.torch == "any" else request.torch
    built_for = {
        each.cuda
        for each in torch.load_builds(machine.system.platform)
        if torch.is_match(each.torch, wanted)
    }
    admitted = toolkits.list_admitted(request.cuda)
    best_first = sorted(
        [each for each in admitted if each in built_for] or admitted,
        key=lambda each: _rank_toolkit(each, request, machine),
        reverse=True,
    )
    refusals = []
    for series in best_first:
        try:
            return _solve_for_series(request, series, machine, index)
        except Problem as problem:
            if problem.code in _ERRORS_OF_EVERY_SERIES:
                raise
            refusals.append(problem)
    raise refusals[0]


def _rank_toolkit(series: str, request: Request, machine: Machine) -> tuple[object, ...]:
    """Put one that is here first, then the newest within the driver's ceiling that may install."""
    here = [] if request.cuda and request.upgrade else toolkits.list_installed(machine)
    return (
        not toolkits.find_error(series, request, machine),
        not fit.find_unsupported_gpu(cuda.load_releases()[series].targets, machine),
        -here.index(series) if series in here else -len(here),
        not toolkits.find_install_risk(series, request, machine),
        fit.is_within_driver_cuda(series, machine),
        parse_version(series),
    )


def _choose_toolkit(asked: str | None, request: Request, machine: Machine) -> str:
    admitted = toolkits.list_admitted(asked)
    return max(admitted, key=lambda each: _rank_toolkit(each, request, machine))


def _solve_toolkit_only(request: Request, series: str | None, machine: Machine) -> Solution:
    series = series or _choose_toolkit(request.cuda, request, machine)
    toolkits.require_known(series)
    toolkits.require(series, request, machine)
    return Solution(request, Stack(cuda=series), list_architectures(series, None, machine))


def _solve_for_series(
    request: Request, series: str | None, machine: Machine, index: Index | None
) -> Solution:
    python = pythons.find_requested(request, machine)
    if series:
        toolkits.require_known(series)
    if not request.needs_venv:
        question = Query(request, machine, index, series, python)
        return _build_solution(question, search.choose(question))
    request = remembered.recall(request, series, machine)
    state, python = (
        machine.get_venv_state(request.venv or ""),
        pythons.find_requested(request, machine),
    )
    venv_state.require_usable(state, python)
    pythons.require_native(
        state["path"], state.get("is_emulated", False), "Name a new folder with --venv."
    )
    question = Query(request, machine, index, series, python or state.get("python"))
    kept = installed.keep_if_fitting(question, state)
    if kept and series:
        toolkits.require(series, request, machine)
    return _build_solution(question, kept or search.choose(question))


def _build_solution(question: Query, choice: Choice) -> Solution:
    request, machine = question.request, question.machine
    if choice.python:
        pythons.require_fitting_wheels(choice.python, request)
    stack = Stack(
        cuda=choice.series,
        python=choice.python if request.needs_python or request.format else None,
        variant=choice.build.variant,
        index_url=choice.index_url,
        packages=choice.packages,
        venv=request.venv,
        libtorch=request.libtorch and machine.resolve_in_home(request.libtorch),
    )
    if request.libtorch and not request.venv:
        stack = structs.replace(stack, index_url=None, packages={"torch": choice.build.torch})
    is_path = bool(request.python and "/" in request.python and request.verb == "up")
    return Solution(
        request,
        stack,
        list_architectures(choice.series, choice, machine) if choice.series else [],
        choice,
        question,
        _list_extras(choice.packages["torch"], question.platform),
        machine.resolve_in_home(request.python or "") if is_path else choice.python,
        libtorch_url=_build_libtorch_url(question, choice) if request.libtorch else None,
    )


def _build_libtorch_url(question: Query, choice: Choice) -> str:
    request, build = question.request, choice.build
    # By the index's name for it: PyPI's lacks the variant.
    same = (
        each
        for each in torch.load_builds(question.platform)
        if (each.release, each.variant) == (build.release, build.variant)
    )
    mirror = None if request.torch_mirror == "pypi" else request.torch_mirror
    is_exact = torch.is_nightly(request.torch or "")
    server = mirror or listing.DEFAULT_MIRROR
    return libtorch.build_url(
        server, next(same, build), question.platform, request.libtorch_debug, is_exact
    )


def _list_extras(version: str, platform: str) -> list[str]:
    caps = torch.list_caps(version, platform)
    if "setuptools<70" in caps:  # Before 70, setuptools builds no wheel by itself.
        return ["pip", "ninja", *caps, "wheel"]
    return ["pip", "ninja", *(caps or ["numpy"]), "setuptools"]


def list_architectures(series: str, choice: Choice | None, machine: Machine) -> list[str]:
    """What both nvcc and the wheel's cpp_extension can compile for these GPUs."""
    targets = cuda.load_releases()[series].targets
    if choice and choice.build.cuda:
        of_wheel = cuda.load_releases()[choice.build.cuda].targets
        targets = tuple(each for each in targets if each in of_wheel)
    if not machine.gpus:
        return [each for each in targets if choice and each in choice.build.kernels]
    best = {cuda.find_best_target(targets, gpu.capability or "0.0") for gpu in machine.gpus}
    return sorted(filter(None, best), key=parse_version)
