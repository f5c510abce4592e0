"""What the checks are given."""

import re
from dataclasses import dataclass
from functools import cached_property

from wslcuda.catalog import cuda, torch
from wslcuda.machine.examined import Diagnostics, Interpreter
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.target import Json


@dataclass(frozen=True)
class Case:
    request: Request
    machine: Machine
    signs: Diagnostics

    @property
    def python(self) -> Interpreter:
        """With nothing in it, where there is none."""
        return self.signs.python or Interpreter(path="python3")

    @property
    def torch(self) -> str | None:
        return self.python.packages.get("torch")

    @property
    def lacks_torch(self) -> bool:
        return bool(self.python.version) and not self.torch

    @property
    def torch_cuda(self) -> str | None:
        """The series that torch was built for, if the catalog knows it."""
        series = self.python.built_for.get("torch")
        return series if series in cuda.load_releases() else None

    @property
    def platform(self) -> str:
        own = torch.USUAL_PLATFORMS.get(self.python.os)
        platform = own or self.machine.system.platform
        return platform if platform in torch.PLATFORMS else "linux-x86_64"

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """The wheel's own word, else the catalog's."""
        if self.python.kernels or not (self.torch and self.torch_cuda):
            return tuple(self.python.kernels)
        relative = torch.find_nearest(
            self.torch, cuda.format_variant(self.torch_cuda), self.platform
        )
        return relative.kernels if relative else ()

    @property
    def is_catalogued(self) -> bool:
        """Whether the catalog is sure of this very torch's kernels."""
        return any(
            (torch.strip_variant(each.torch), each.cuda)
            == (torch.strip_variant(self.torch or ""), self.torch_cuda)
            and "kernels" not in each.unconfirmed
            for each in torch.load_builds(self.platform)
        )

    @property
    def pins(self) -> dict[str, str]:
        """What `up` installed there."""
        pins: dict[str, str] = self.machine.get_venv_state(self.python.prefix).get("pins", {})
        return pins

    @property
    def is_half_made(self) -> bool:
        """Whether the run that is going on may be at work on this environment."""
        record, prefix = self.machine.record, self.python.prefix
        if not self.machine.is_busy:
            return False
        if self.machine.get_venv_state(prefix).get("is_cut_short"):
            return True
        # A run names its environment, and drops its proof, before the first change.
        is_unproven = bool(record.venv) and record.venv not in record.proofs
        return is_unproven and (prefix == record.venv or not self.torch)

    @property
    def dpkg(self) -> Json:
        found: Json = self.machine.evidence["dpkg"]
        return found

    @property
    def smi(self) -> Json:
        return self.machine.evidence["nvidia_smi"] or {"status": None, "query": "", "path": ""}

    @property
    def is_wsl2(self) -> bool:
        return self.machine.system.wsl == 2

    @property
    def is_bare_metal(self) -> bool:
        system = self.machine.system
        return system.os == "linux" and not (system.wsl or system.container)

    @property
    def cu_init(self) -> int | None:
        return None if self.request.no_gpu_check else self.signs.cu_init

    def find_import_error(self, name: str, pattern: str = "") -> str | None:
        """Its first line, if the import of that package failed so."""
        said = self.python.import_errors.get(name)
        return (
            said.strip().splitlines()[0][:300]
            if said and said.strip() and re.search(pattern, said)
            else None
        )
