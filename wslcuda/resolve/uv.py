"""Put questions to uv on the host, or on this machine where the host is only described."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from wslcuda.hosts.link import Link
from wslcuda.inputs import specs
from wslcuda.machine.model import System
from wslcuda.solve.declared import Declared, UsersIndex
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers import resolver
from wslcuda.target.installers.installer_options import InstallerOptions, Sources
from wslcuda.target.installers.resolver import Answer, Origin, Question, Workspace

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
    users_indexes: list[UsersIndex] = field(default_factory=list)
    _answers: dict[str, Answer] = field(default_factory=dict)
    _origins: dict[str, dict[str, Origin]] = field(default_factory=dict)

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

    def locate(self, question: Question, with_hashes: bool) -> dict[str, Origin]:
        if not (question["requirements"] or question["from_torch_index"]):
            return {}
        key = json.dumps([question, with_hashes])
        if key not in self._origins:
            self._origins[key] = self.link.call(
                resolver.locate,
                workspace=self.workspace,
                question=question,
                with_hashes=with_hashes,
            )
        return self._origins[key]

    def find_default_index(self) -> str:
        return self.link.call(resolver.find_default_index, workspace=self.workspace)

    def read_requirements(self, venv: str, names: list[str]) -> dict[str, list[str]]:
        return self.link.call(resolver.read_requirements, venv=venv, names=names, user=self.user)


@contextlib.contextmanager
def open_uv(
    link: Link,
    options: InstallerOptions,
    user: str | None,
    cache: str | None,
    users_indexes: Sequence[UsersIndex] = (),
) -> Iterator[Uv]:
    uv = Uv(link, options, user, cache, list(users_indexes))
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
    pinned += [each.name for each in declared.lock.packages] if declared.lock else []
    undated = [*pinned, "certifi", "pip", "torch", "torchaudio", "torchvision", "triton"]
    waiting = {index.url for index in declared.indexes if index.is_waiting}
    return {
        # PyPI stays, for what torch needs. `origins.require_offered` sees to the rest.
        **build_sources(declared, with_waiting=False),
        "without_pypi": False,
        "tied": {
            line.name: line.index
            for line in declared.lines
            if line.name
            and line.index
            and line.index not in waiting
            and line.name not in MATCHED_SET
            if specs.applies(line, python, system)
        },
        "python": specs.format_full_version(python),
        "platform": _format_platform(system),
        "requirements": [],
        "constraints": [],
        "excluded": [],
        "preferred": {},
        "with_dependencies": True,
        "given": {},
        "torch_index": None,
        "from_torch_index": [],
        "as_of": as_of,
        "undated": sorted(set(undated)) if as_of else [],
    }


def tie_to_pypi(question: Question, names: Iterable[str]) -> Question:
    """Keep other indexes from answering for PyPI's own torch."""
    has_others = question.get("indexes") or question.get("find_links")
    return (
        question | {"tied": question["tied"] | dict.fromkeys(names, "")} if has_others else question
    )


def build_sources(declared: Declared, with_waiting: bool = True) -> Sources:
    """Say where the files have their packages come from. Only keys that say something are there."""
    asked = [index for index in declared.indexes if with_waiting or not index.is_waiting]
    extra, default, flat = (
        [i.url for i in asked if i.kind == kind] for kind in ("extra", "default", "flat")
    )
    users = [] if declared.no_index else declared.users_indexes
    sources: Sources = {
        "indexes": list(dict.fromkeys([*extra, *(index.url for index in users), *default])),
        "is_lenient": bool(users)
        and all(index.is_pips for index in users)
        and not (extra or default),
        "without_pypi": bool(declared.without_pypi),
        "find_links": flat,
        "allows_prereleases": declared.allows_prereleases,
        "no_binary": declared.no_binary,
        "only_binary": declared.only_binary,
        "overrides": [line.text for line in declared.overrides if line.name not in MATCHED_SET],
        "config_settings": declared.config_settings,
    }
    return cast(Sources, {key: value for key, value in sources.items() if value})


def _format_platform(system: System) -> str:
    if system.platform in _PLATFORMS:
        return _PLATFORMS[system.platform]
    glibc = parse_version(system.glibc or "2.99")[1]
    minor = max((minor for minor in _MANYLINUX if minor <= glibc), default=_MANYLINUX[0])
    return f"{system.arch}-manylinux_2_{minor}"
