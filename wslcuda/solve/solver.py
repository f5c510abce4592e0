"""Settle the series and the environment, then keep the torch that is there or search for one."""

from dataclasses import dataclass, field, replace
from typing import TypedDict

from msgspec import Struct, structs

from wslcuda.catalog import cuda, libtorch, torch
from wslcuda.index import listing
from wslcuda.index.listing import Index
from wslcuda.inputs.declared import Line
from wslcuda.machine.model import Machine
from wslcuda.results import Stack
from wslcuda.settings.request import Request
from wslcuda.solve import fit, pythons, remembered, search, toolkits
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.queries import TorchQuery
from wslcuda.solve.search import TorchChoice
from wslcuda.target import Problem
from wslcuda.target.addons.addon_options import Prebuilt
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_files, venv_state
from wslcuda.target.envs.states import CondaPackage
from wslcuda.target.envs.venv_options import Image, ResolutionNote

# Refusals that another series would not mend.
_ERRORS_OF_EVERY_SERIES = (*listing.NO_ANSWER, "bad-environment", "no-such-python")
_EXTRAS = ["pip", "ninja", "numpy", "setuptools"]


class PackageVersions(Struct, frozen=True, kw_only=True):
    pins: dict[str, str] = {}
    """The versions to install, but for torch and its companions. Empty if all is there."""
    origins: dict[str, str] = {}
    """The index of each package that does not come from PyPI."""
    hashed: dict[str, str] = {}
    """The pin, with its hashes, of each package that has some."""
    constraints: list[str] = []
    """These hold for what the unresolved lines turn out to need."""
    undated: list[str] = []
    """The packages that the stack's date does not hold for."""
    unresolved: list[Line] = []
    """The lines that only a URL, a folder or an index of the files' own can answer."""
    sources: dict[str, str] = {}
    """The version of each package that is to come from a prebuilt wheel or from its source."""
    prebuilt: dict[str, Prebuilt] = {}
    note: ResolutionNote | None = None
    download_bytes: int = 0
    """What the environment keeps, so that the next run needs no resolver."""


class CondaChange(TypedDict):
    """What conda would do for the exact `specs`, and the environment's packages `after` that."""

    specs: list[str]
    link: dict[str, CondaPackage]
    unlink: list[str]
    download_bytes: int
    after: dict[str, CondaPackage]


@dataclass(frozen=True)
class Solution:
    request: Request
    """As the user gave it."""
    inputs: Constraints
    """As they were handed to the solver."""
    constraints: Constraints
    """`inputs`, with the series, the environment and the record's answers filled in."""
    stack: Stack
    arch_list: list[str]
    choice: TorchChoice | None = None
    query: TorchQuery | None = None
    """What `choice` answers. Its series is None where the solver was free to choose one."""
    extras: list[str] = field(default_factory=list)
    """The packages that torch needs beside it to build extensions, with their caps."""
    python: str | None = None
    """What a new environment is made with: a path, or a version for uv to provide."""
    warnings: list[str] = field(default_factory=list)
    reuses_toolkit: bool = False
    """Whether the series was chosen because it is here already."""
    libtorch_url: str | None = None
    conda: CondaChange | None = None
    resolution: PackageVersions | None = None
    image: Image | None = None
    """The Python whose torch the environment uses, in place of one of its own."""
    toolkit_need: str | None = None
    compiler_need: str | None = None
    """Why the project needs each, where that is decided on demand."""

    @property
    def series(self) -> str:
        """The CUDA version of a stack that has one."""
        assert self.stack.cuda is not None
        return self.stack.cuda

    def format_command(self, **changes: object) -> str:
        """Return the request's command line, with the settled value of each flag that it has."""
        return self.constraints.format_command(self.request, **changes)


def choose_stack(
    request: Request, constraints: Constraints, machine: Machine, index: Index | None
) -> Solution:
    """Return a solution without warnings, or raise the Problem that rules out the last build."""
    needs_index = request.needs_python or request.format
    return _Solver(request, constraints, machine, index if needs_index else None).solve()


def build_open_query(
    request: Request, constraints: Constraints, machine: Machine, index: Index | None
) -> TorchQuery:
    """Return a query that leaves the series open."""
    python = pythons.find_requested(constraints, machine)
    if constraints.venv and not python:
        python = machine.get_venv_state(machine.resolve_in_home(constraints.venv)).get("python")
    return TorchQuery(request, constraints, machine, index, python=python)


def list_architectures(series: str, choice: TorchChoice | None, machine: Machine) -> list[str]:
    """List what both nvcc and the wheel's cpp_extension can compile for these GPUs."""
    targets = cuda.load_releases()[series].targets
    if choice and choice.build.cuda:
        wheel_targets = cuda.load_releases()[choice.build.cuda].targets
        targets = tuple(target for target in targets if target in wheel_targets)
    if not machine.gpus:
        return [target for target in targets if choice and target in choice.build.kernels]
    best = {cuda.find_best_target(targets, gpu.capability or "0.0") for gpu in machine.gpus}
    return sorted(filter(None, best), key=parse_version)


class _Solver(Struct, frozen=True):
    request: Request
    constraints: Constraints
    machine: Machine
    index: Index | None

    def solve(self) -> Solution:
        solution = self._solve_main_series()
        extra_toolkits = self._choose_extra_toolkits(solution.stack.cuda)
        stack = structs.replace(solution.stack, extra_toolkits=extra_toolkits)
        if stack.cuda and self.request.verb == "up":
            home = toolkits.locate(stack.cuda, self.request, solution.constraints, self.machine)
            stack = structs.replace(stack, cuda_home=home)
        return replace(solution, stack=stack)

    def _solve_main_series(self) -> Solution:
        request, constraints, machine = self.request, self.constraints, self.machine
        fit.require_host(request, constraints, machine)
        series = remembered.find_series(request, constraints, machine)
        if constraints.torch == "none":
            return self._solve_toolkit_only(series)
        if series or constraints.cpu:
            return self._solve_for_series(series)
        if solution := self._solve_for_installed_series():
            return replace(solution, reuses_toolkit=True)
        if constraints.cuda:
            return self._solve_for_major()
        query = build_open_query(request, constraints, machine, self.index)
        best = search.choose(query)
        if not constraints.needs_venv(request):
            return self._build_solution(query, best)
        # Now the environment is known, and may hold a Python or a torch already.
        return self._solve_for_series(best.series)

    def _solve_for_installed_series(self) -> Solution | None:
        if self._is_series_upgraded:
            return None
        with_torch = remembered.list_series_with_torch(self.machine, self.request)
        here = toolkits.list_installed(self.constraints, self.machine)
        for series in dict.fromkeys([*here, *with_torch]):
            try:
                if cuda.is_admitted(self.constraints.cuda, series):
                    return self._solve_for_series(series)
            except Problem as problem:
                if problem.code in _ERRORS_OF_EVERY_SERIES:
                    raise
        return None

    def _solve_for_major(self) -> Solution:
        """Take the newest series of a major version that has a torch of its own which fits."""
        built_for = {
            build.cuda
            for build in torch.load_builds(self.machine.system.platform)
            if torch.is_match(build.torch, self.constraints.torch_version)
        }
        admitted = toolkits.list_admitted(self.constraints.cuda)
        candidates = [series for series in admitted if series in built_for] or admitted
        refusals = []
        for series in sorted(candidates, key=self._rank_toolkit, reverse=True):
            try:
                return self._solve_for_series(series)
            except Problem as problem:
                if problem.code in _ERRORS_OF_EVERY_SERIES:
                    raise
                refusals.append(problem)
        raise refusals[0]

    def _solve_toolkit_only(self, series: str | None) -> Solution:
        series = series or self._choose_toolkit(self.constraints.cuda)
        self._require_toolkit(series)
        arch_list = list_architectures(series, None, self.machine)
        stack = Stack(cuda=series)
        return Solution(self.request, self.constraints, self.constraints, stack, arch_list)

    def _solve_for_series(self, series: str | None) -> Solution:
        request, machine = self.request, self.machine
        python = pythons.find_requested(self.constraints, machine)
        if series:
            toolkits.require_known(series)
        if not self.constraints.needs_venv(request):
            query = TorchQuery(request, self.constraints, machine, self.index, series, python)
            return self._build_solution(query, search.choose(query))
        settled = remembered.add_record(request, self.constraints, series, machine)
        state = machine.get_venv_state(settled.venv or "")
        python = pythons.find_requested(settled, machine)
        venv_state.require_usable(state, python)
        pythons.require_native(
            state["path"], bool(state.get("is_emulated")), "Name a new folder with --venv."
        )
        query = TorchQuery(
            request, settled, machine, self.index, series, python or state.get("python")
        )
        kept = search.keep_if_fitting(query, state)
        if kept and series:
            toolkits.require(series, request, settled, machine)
        return self._build_solution(query, kept or search.choose(query))

    def _choose_extra_toolkits(self, main_series: str | None) -> list[str]:
        named = (
            self._choose_toolkit(asked) if cuda.is_major(asked) else asked
            for asked in self.request.extra_toolkits
        )
        extra = [series for series in dict.fromkeys(named) if series != main_series]
        for series in extra:
            try:
                self._require_toolkit(series)
            except Problem as problem:
                others = tuple(other for other in extra if other != series)
                command = self.constraints.format_command(self.request, extra_toolkits=others)
                problem.hint = "Without that toolkit, try: " + command
                raise
        return extra

    def _require_toolkit(self, series: str) -> None:
        toolkits.require_known(series)
        toolkits.require(series, self.request, self.constraints, self.machine)

    def _choose_toolkit(self, asked: str | None) -> str:
        return max(toolkits.list_admitted(asked), key=self._rank_toolkit)

    def _rank_toolkit(self, series: str) -> tuple[object, ...]:
        """Put an installed toolkit first, then the newest installable one that the driver has."""
        request, constraints, machine = self.request, self.constraints, self.machine
        here = [] if self._is_series_upgraded else toolkits.list_installed(constraints, machine)
        return (
            not toolkits.find_error(series, request, constraints, machine),
            not fit.find_unsupported_gpu(cuda.load_releases()[series].targets, machine),
            -here.index(series) if series in here else -len(here),
            not toolkits.find_detour(series, request, constraints, machine),
            fit.is_within_driver_cuda(series, machine),
            parse_version(series),
        )

    @property
    def _is_series_upgraded(self) -> bool:
        """Whether --upgrade comes with a --cuda, so that an installed series has no priority."""
        return bool(self.constraints.cuda) and self.request.upgrade

    def _build_solution(self, query: TorchQuery, choice: TorchChoice) -> Solution:
        request, settled, machine = self.request, query.constraints, self.machine
        if choice.python:
            pythons.require_fitting_wheels(choice.python, settled)
        stack = Stack(
            cuda=choice.series,
            python=choice.python if request.needs_python or request.format else None,
            variant=choice.build.variant,
            index_url=choice.index_url,
            packages=choice.packages,
            venv=settled.venv,
            libtorch=machine.resolve_in_home(request.libtorch) if request.libtorch else None,
        )
        if request.libtorch and not settled.venv:
            stack = structs.replace(stack, index_url=None, packages={"torch": choice.build.torch})
        python = choice.python
        if settled.python and "/" in settled.python and request.verb == "up":
            python = machine.resolve_in_home(settled.python)
        return Solution(
            request=request,
            inputs=self.constraints,
            constraints=settled,
            stack=stack,
            arch_list=list_architectures(choice.series, choice, machine) if choice.series else [],
            choice=choice,
            query=query,
            extras=venv_files.cap_extras(
                _EXTRAS, choice.packages["torch"], machine.system.os == "windows"
            ),
            python=python,
            libtorch_url=_build_libtorch_url(query, choice) if request.libtorch else None,
        )


def _build_libtorch_url(query: TorchQuery, choice: TorchChoice) -> str:
    # The index's name for the build is needed, because PyPI's lacks the variant.
    listed = (
        build
        for build in torch.load_builds(query.platform)
        if (build.release, build.variant) == (choice.build.release, choice.build.variant)
    )
    return libtorch.build_url(
        query.constraints.index_mirror or listing.DEFAULT_MIRROR,
        next(listed, choice.build),
        query.platform,
        query.request.libtorch_debug,
        is_exact=torch.is_nightly(query.constraints.torch or ""),
    )
