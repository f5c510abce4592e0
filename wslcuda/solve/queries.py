"""One search for a build: what is in its scope, and what it prefers."""

from dataclasses import dataclass, field
from functools import cached_property

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.machine.model import Machine
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve import fit, pythons, toolkits
from wslcuda.solve.listing import Index
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_state


@dataclass(frozen=True)
class Query:
    request: Request
    machine: Machine
    index: Index | None
    series: str | None = None
    """The toolkit's, if that is settled."""
    python: str | None = None
    """The version, if that is settled."""
    nightly: bool = False
    _toolkits: dict[str, str | None] = field(default_factory=dict, init=False)
    _doubts: dict[str, str | None] = field(default_factory=dict, init=False)

    @property
    def wanted(self) -> str | None:
        return None if self.request.torch == "any" else self.request.torch

    @property
    def platform(self) -> str:
        return self.machine.system.platform

    @property
    def subject(self) -> str:
        """What is looked for, as in "there is no CUDA 11.7 build of torch 1.13"."""
        series = values.find_torch_series(self.wanted) or self.series
        plain = "macOS" if self.platform.startswith("macos") else "CPU"
        kind = plain if self.request.cpu else f"CUDA {series}" if series else "CUDA"
        version = f" {torch.strip_variant(self.wanted)}" if self.wanted else ""
        return f"{kind} {'nightly' if self.nightly else 'build'} of torch{version}"

    def select_packages(self, packages: dict[str, str]) -> dict[str, str]:
        """Those of a matched set that are asked for, with the wheels that are named."""
        names = self.request.packages or packages
        named = {name: each["version"] for name, each in self.request.steering.files.items()}
        return venv_state.select_matched_set(
            {k: v for k, v in packages.items() if k in names} | named
        )

    def list_variants(self, series: str | None) -> list[str]:
        """Those that may go with that toolkit: its own, else the others of its major."""
        if self.request.cpu:
            return [torch.CPU]
        named = values.find_torch_series(self.wanted)
        if named or (series and (self.nightly or series in self._built_for)):
            return [cuda.format_variant(named or series or "")]
        return [
            cuda.format_variant(each)
            for each in cuda.load_releases()
            if not series or cuda.parse_major(each) == cuda.parse_major(series)
        ]

    def list_toolkits(self, build: Build) -> list[str]:
        """The series that `build` may go with, best first."""
        if self.series or not build.cuda:
            return [self.series] if self.series else []
        return self._list_toolkits_for(build.cuda)

    def choose_toolkit(self, build: Build) -> str | None:
        if build.variant not in self._toolkits:
            usable = (
                each
                for each in self.list_toolkits(build)
                if not toolkits.find_error(each, self.request, self.machine)
            )
            self._toolkits[build.variant] = next(usable, None)
        return self._toolkits[build.variant]

    def rank(self, build: Build) -> tuple[object, ...]:
        """Higher is better."""
        series = self.choose_toolkit(build)
        is_own = bool(self.series) and build.cuda == self.series
        is_installable = not series or not self._find_install_risk(series)
        has_python = bool(self.python) or pythons.find_preferred(self.machine) in build.pythons
        # Among the last days' nightlies, a whole set is worth more than a day.
        is_whole = not self.nightly or bool(build.torchaudio)
        return is_own, is_installable, has_python, is_whole, build.release, *self._break_tie(build)

    def _break_tie(self, build: Build) -> tuple[object, ...]:
        """Among one release's variants. Above the ceiling, or with no driver known, the oldest."""
        if not build.cuda:
            return ()
        is_within = bool(self.machine.driver) and fit.is_within_driver_cuda(
            build.cuda, self.machine
        )
        is_certain = "existence" not in build.unconfirmed or bool(build.pypi)
        nearness = -toolkits.measure_distance(build.cuda, self.series) if self.series else 0
        age = parse_version(build.variant)[0]
        python = self.python or pythons.find_preferred(self.machine)
        is_whole = bool(build.torchaudio) and python not in build.no_audio
        return is_within, is_certain, is_whole, nearness, age if is_within else -age

    @cached_property
    def _built_for(self) -> set[str | None]:
        """The series that surely have a build of their own of the wanted torch."""
        return {
            each.cuda
            for each in torch.load_builds(self.platform)
            if torch.is_match(each.torch, self.wanted) and "existence" not in each.unconfirmed
        }

    def _find_install_risk(self, series: str) -> str | None:
        if series not in self._doubts:
            self._doubts[series] = toolkits.find_install_risk(series, self.request, self.machine)
        return self._doubts[series]

    def _list_toolkits_for(self, own: str) -> list[str]:
        """A wheel's own series, unless another of its major is likelier to install."""
        if not self._find_install_risk(own):
            return [own]
        others = [
            each
            for each in cuda.load_releases()
            if cuda.parse_major(each) == cuda.parse_major(own)
            and not self._find_install_risk(each)
            and cuda.format_variant(own) in self.list_variants(each)
        ]
        return [*sorted(others, key=lambda each: toolkits.measure_distance(each, own)), own]
