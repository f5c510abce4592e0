"""A query is one search for a build: which builds are in scope, and how they rank."""

from dataclasses import dataclass, field
from functools import cached_property

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.index.listing import Index
from wslcuda.machine import cluster
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import fit, pythons, toolkits
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_state


@dataclass(frozen=True)
class TorchQuery:
    request: Request
    constraints: Constraints
    machine: Machine
    index: Index | None
    series: str | None = None
    """The toolkit's, if that is settled."""
    python: str | None = None
    """The version, if that is settled."""
    nightly: bool = False
    _toolkits: dict[str, str | None] = field(default_factory=dict, init=False)
    _is_plain: dict[str, bool] = field(default_factory=dict, init=False)

    @property
    def version(self) -> str | None:
        """The version of torch that is asked for, if any."""
        return self.constraints.torch_version

    @property
    def platform(self) -> str:
        return self.machine.system.platform

    @property
    def subject(self) -> str:
        """What is looked for, as in "there is no CUDA 11.7 build of torch 1.13"."""
        series = values.find_torch_series(self.version) or self.series
        if self.constraints.cpu:
            kind = "macOS" if self.platform.startswith("macos") else "CPU"
        else:
            kind = f"CUDA {series}" if series else "CUDA"
        version = f" {torch.strip_variant(self.version)}" if self.version else ""
        return f"{kind} {'nightly' if self.nightly else 'build'} of torch{version}"

    def select_packages(self, packages: dict[str, str]) -> dict[str, str]:
        """Return the packages of a matched set that are asked for, and those of wheel files."""
        names = self.constraints.packages or packages
        selected = {name: version for name, version in packages.items() if name in names}
        files = {name: file["version"] for name, file in self.constraints.wheel_files.items()}
        return venv_state.select_matched_set(selected | files)

    def list_variants(self, series: str | None) -> list[str]:
        """List the variants that may go with a toolkit: its own, else the others of its major."""
        if self.constraints.cpu:
            return [torch.CPU]
        if named := values.find_torch_series(self.version):
            return [cuda.format_variant(named)]
        if series and (self.nightly or series in self._built_for):
            return [cuda.format_variant(series)]
        return [
            cuda.format_variant(other)
            for other in cuda.load_releases()
            if not series or cuda.is_same_major(other, series)
        ]

    def list_toolkits(self, build: Build) -> list[str]:
        """List the series that `build` may go with, best first."""
        if self.series:
            return [self.series]
        return self._list_toolkits_for(build.cuda) if build.cuda else []

    def choose_toolkit(self, build: Build) -> str | None:
        if build.variant not in self._toolkits:
            options = self.list_toolkits(build)
            usable = (series for series in options if not self.find_toolkit_error(series))
            self._toolkits[build.variant] = next(usable, None)
        return self._toolkits[build.variant]

    def choose_python(self, build: Build) -> str | None:
        return self.python or pythons.choose(
            build, self.request, self.constraints, self.machine, self.index
        )

    def find_toolkit_error(self, series: str) -> Problem | None:
        return toolkits.find_error(series, self.request, self.constraints, self.machine)

    def is_plain_install(self, series: str) -> bool:
        if series not in self._is_plain:
            self._is_plain[series] = not toolkits.find_detour(
                series, self.request, self.constraints, self.machine
            )
        return self._is_plain[series]

    def rank(self, build: Build) -> tuple[object, ...]:
        """Return the sort key of a build. Higher is better."""
        series = self.choose_toolkit(build)
        is_for_series = bool(self.series) and build.cuda == self.series
        is_installable = not series or self.is_plain_install(series)
        has_python = bool(self.python) or pythons.find_preferred(self.machine) in build.pythons
        # Among the last days' nightlies, a whole set is worth more than a day.
        is_whole = not self.nightly or bool(build.torchaudio)
        ties = self._break_tie(build)
        # CUDA 13 needs driver 580, which many clusters lack.
        is_guess = cluster.is_driver_guessed(self.request, self.machine)
        is_safe = not (is_guess and cuda.parse_major(build.cuda or "0") >= 13)
        return is_for_series, is_safe, is_installable, has_python, is_whole, build.release, *ties

    def _break_tie(self, build: Build) -> tuple[object, ...]:
        """Rank one release's variants. Beyond the driver's CUDA, or with none, older is better."""
        if not build.cuda:
            return ()
        machine = self.machine
        is_within = bool(machine.driver) and fit.is_within_driver_cuda(build.cuda, machine)
        is_certain = "existence" not in build.unconfirmed or bool(build.pypi)
        nearness = -toolkits.measure_distance(build.cuda, self.series) if self.series else 0
        newness = parse_version(build.variant)[0]
        python = self.python or pythons.find_preferred(machine)
        is_whole = bool(build.torchaudio) and python not in build.no_audio
        return is_within, is_certain, is_whole, nearness, newness if is_within else -newness

    @cached_property
    def _built_for(self) -> set[str | None]:
        """The series that surely have a build of their own of the torch that is asked for."""
        return {
            build.cuda
            for build in torch.load_builds(self.platform)
            if torch.is_match(build.torch, self.version) and "existence" not in build.unconfirmed
        }

    def _list_toolkits_for(self, built_for: str) -> list[str]:
        """List a wheel's own series, after any of its major that are likelier to install."""
        if self.is_plain_install(built_for):
            return [built_for]
        others = [
            series
            for series in cuda.load_releases()
            if cuda.is_same_major(series, built_for)
            and self.is_plain_install(series)
            and cuda.format_variant(built_for) in self.list_variants(series)
        ]
        others.sort(key=lambda series: toolkits.measure_distance(series, built_for))
        return [*others, built_for]
