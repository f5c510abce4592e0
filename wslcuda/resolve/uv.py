"""Put questions to uv on the host, or on this machine where the host is only described."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from wslcuda.hosts.link import Link
from wslcuda.inputs import specs
from wslcuda.machine.model import System
from wslcuda.solve.declared import Declared
from wslcuda.target.base.system import parse_version
from wslcuda.target.installers import resolver
from wslcuda.target.installers.installer_options import InstallerOptions
from wslcuda.target.installers.resolver import Answer, Question, Workspace

_MANYLINUX = (17, 28, *range(31, 41))
_PLATFORMS = {
    "windows-x86_64": "x86_64-pc-windows-msvc",
    "macos-x86_64": "x86_64-apple-darwin",
    "macos-arm64": "aarch64-apple-darwin",
}


@dataclass
class Uv:
    """This starts nothing on the host until the first question, and asks none twice."""

    link: Link
    options: InstallerOptions
    user: str | None
    cache: str | None
    _answers: dict[str, Answer] = field(default_factory=dict)

    @cached_property
    def workspace(self) -> Workspace:
        return self.link.call(
            resolver.open_workspace, options=self.options, user=self.user, cache=self.cache
        )

    def ask(self, *questions: Question) -> list[Answer]:
        keys = [json.dumps(question) for question in questions]
        new = {
            key: one for key, one in zip(keys, questions, strict=True) if key not in self._answers
        }
        if new:
            answers = self.link.call(
                resolver.answer, workspace=self.workspace, questions=list(new.values())
            )
            self._answers.update(zip(new, answers, strict=True))
        return [self._answers[key] for key in keys]

    def tie_triton(self, question: Question) -> Question:
        """Take triton from torch's index if that has it, as the install does."""
        [answer] = self.ask(question)
        mentioned = " ".join(answer["versions"]) or answer["conflict"]
        names = sorted(set(re.findall(r"(?<![\w-])(?:pytorch-)?triton(?![\w-])", mentioned)))
        tied = question | {"from_torch_index": [*question["from_torch_index"], *names]}
        return tied if question["torch_index"] and not self.ask(tied)[0]["conflict"] else question

    def export(self, question: Question) -> str:
        return self.link.call(resolver.export, workspace=self.workspace, question=question)

    def find_default_index(self) -> str:
        return self.link.call(resolver.find_default_index, workspace=self.workspace)

    def read_requirements(self, venv: str, names: list[str]) -> dict[str, list[str]]:
        return self.link.call(resolver.read_requirements, venv=venv, names=names, user=self.user)


@contextlib.contextmanager
def open_uv(
    link: Link, options: InstallerOptions, user: str | None, cache: str | None
) -> Iterator[Uv]:
    uv = Uv(link, options, user, cache)
    try:
        yield uv
    finally:
        if "workspace" in vars(uv):
            link.call(resolver.close_workspace, workspace=uv.workspace)


def build_question(python: str, system: System, declared: Declared, as_of: str | None) -> Question:
    """Return a question that has no requirements yet."""
    # A pinned package is wanted whenever it came out, and old certificates serve nobody.
    pinned = [
        line.name for line in declared.lines if line.name and "==" in line.text.partition(";")[0]
    ]
    undated = [*pinned, "certifi", "pip", "torch", "torchaudio", "torchvision", "triton"]
    return {
        "python": specs.format_full_version(python),
        "platform": _format_platform(system),
        "requirements": [],
        "constraints": [],
        "excluded": [],
        "only_binary": [],
        "preferred": {},
        "with_dependencies": True,
        "given": {},
        "torch_index": None,
        "from_torch_index": [],
        "as_of": as_of,
        "undated": sorted(set(undated)) if as_of else [],
        "allows_prereleases": declared.allows_prereleases,
        "no_binary": declared.no_binary,
    }


def _format_platform(system: System) -> str:
    if system.platform in _PLATFORMS:
        return _PLATFORMS[system.platform]
    glibc = parse_version(system.glibc or "2.99")[1]
    minor = max((minor for minor in _MANYLINUX if minor <= glibc), default=_MANYLINUX[0])
    return f"{system.arch}-manylinux_2_{minor}"
