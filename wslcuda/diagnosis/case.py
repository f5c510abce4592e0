"""A Case holds everything that doctor's checks are given."""

import re
from dataclasses import dataclass
from functools import cached_property

from wslcuda.catalog import cuda, torch
from wslcuda.machine.examined import Diagnostics, Interpreter
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.target.apt.dpkg import DpkgState
from wslcuda.target.nvidia.nvidia_smi import SmiOutput


@dataclass(frozen=True)
class Case:
    request: Request
    machine: Machine
    facts: Diagnostics

    @property
    def python(self) -> Interpreter:
        """Return the examined Python, or an empty one if there is none."""
        return self.facts.python or Interpreter(path="python3")

    @property
    def torch(self) -> str | None:
        return self.python.packages.get("torch")

    @property
    def lacks_torch(self) -> bool:
        return bool(self.python.version) and not self.torch

    @property
    def torch_cuda(self) -> str | None:
        """Return the series that torch was built for, if the catalog knows it."""
        series = self.python.built_for.get("torch")
        return series if series in cuda.load_releases() else None

    @property
    def platform(self) -> str:
        usual = torch.USUAL_PLATFORMS.get(self.python.os)
        platform = usual or self.machine.system.platform
        return platform if platform in torch.PLATFORMS else "linux-x86_64"

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """Return the architectures that the wheel reports, or else the catalog's."""
        if self.python.kernels or not (self.torch and self.torch_cuda):
            return tuple(self.python.kernels)
        relative = torch.find_nearest(
            self.torch, cuda.format_variant(self.torch_cuda), self.platform
        )
        return relative.kernels if relative else ()

    @property
    def is_catalogued(self) -> bool:
        """Return whether the catalog has confirmed the kernels of exactly this torch."""
        return any(
            (torch.strip_variant(build.torch), build.cuda)
            == (torch.strip_variant(self.torch or ""), self.torch_cuda)
            and "kernels" not in build.unconfirmed
            for build in torch.load_builds(self.platform)
        )

    @property
    def pins(self) -> dict[str, str]:
        """Return the versions that `up` installed in this environment."""
        return self.machine.get_venv_state(self.python.prefix).get("pins", {})

    @property
    def is_half_made(self) -> bool:
        """Return whether a run in progress may be changing this environment."""
        record, prefix = self.machine.record, self.python.prefix
        if not self.machine.is_busy:
            return False
        if self.machine.get_venv_state(prefix).get("is_cut_short"):
            return True
        # A run names its environment, and drops its proof, before the first change.
        is_unproven = bool(record.venv) and record.venv not in record.proofs
        return is_unproven and (prefix == record.venv or not self.torch)

    @property
    def dpkg(self) -> DpkgState:
        return self.machine.facts["dpkg"]

    @property
    def smi(self) -> SmiOutput:
        """Return nvidia-smi's output, or an empty one if there is no nvidia-smi."""
        absent: SmiOutput = {"path": "", "status": 0, "query": "", "banner": ""}
        return self.machine.facts["nvidia_smi"] or absent

    @property
    def is_wsl2(self) -> bool:
        return self.machine.system.wsl == 2

    @property
    def is_bare_metal(self) -> bool:
        system = self.machine.system
        return system.os == "linux" and not (system.wsl or system.container)

    @property
    def cu_init(self) -> int | None:
        return None if self.request.no_gpu_check else self.facts.cu_init

    def find_import_error(self, name: str, pattern: str = "") -> str | None:
        """Return the first line of a package's import error, if the error matches `pattern`."""
        error = self.python.import_errors.get(name, "")
        if not (error.strip() and re.search(pattern, error)):
            return None
        return error.strip().splitlines()[0][:300]
