"""Put questions to uv, and read its reasons. No other part of the solver reads uv's prose."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from wslcuda.catalog import wheel_names
from wslcuda.hosts.link import Link
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line, UsersIndex
from wslcuda.machine.model import Machine, System
from wslcuda.results import Emit, Event
from wslcuda.settings.request import Request
from wslcuda.solve.joint.releases import PackageIndex
from wslcuda.target import Problem
from wslcuda.target.base import distributions
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers import index_config, resolver
from wslcuda.target.installers.index_config import IndexConfig
from wslcuda.target.installers.installer_options import InstallerOptions, Sources, build_uv_options
from wslcuda.target.installers.resolver import Answer, Origin, Question, Workspace
from wslcuda.target.net import network

_MANYLINUX = (17, 28, *range(31, 41))
_PLATFORMS = {
    "windows-x86_64": "x86_64-pc-windows-msvc",
    "macos-x86_64": "x86_64-apple-darwin",
    "macos-arm64": "aarch64-apple-darwin",
}
_ABOUT_PYTHON = r"matching Python|Python version|satisfy Python|requires? Python"
_ABSENT = (
    r"was not found in the (?:package registry|provided)|there (?:is|are) no versions? of"
    r"|only the following versions|Because only \S+ is available|matching platform tag"
)
_MAX_REASON = 600


@dataclass
class Uv:
    """This starts nothing on the host until the first question, and asks none twice."""

    link: Link
    options: InstallerOptions
    user: str | None
    cache: str | None
    users_indexes: list[UsersIndex] = field(default_factory=list)
    is_on_host: bool = True
    """False where the host is only described, so that its environments are out of reach."""
    wheel_platforms: str = ""
    """A pattern for the platform tags of that host's wheels."""
    _answers: dict[str, Answer] = field(default_factory=dict)
    _origins: dict[str, dict[str, Origin]] = field(default_factory=dict)

    @cached_property
    def workspace(self) -> Workspace:
        return self.link.call(
            resolver.open_workspace, options=self.options, user=self.user, cache=self.cache
        )

    @cached_property
    def pypi(self) -> PackageIndex:
        url = self.options["pypi_mirror"] or self.find_default_index()
        return PackageIndex(self.link, url, self.wheel_platforms)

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

    def close(self) -> None:
        if "workspace" in vars(self):
            self.link.call(resolver.close_workspace, workspace=self.workspace)

    def read_requirements(self, venv: str, names: list[str]) -> dict[str, list[str]]:
        return self.link.call(resolver.read_requirements, venv=venv, names=names, user=self.user)


def build_question(python: str, system: System, declared: Declared, as_of: str | None) -> Question:
    """Return a question that has no requirements yet."""
    # A pinned package is wanted whenever it came out, and old certificates serve nobody.
    pinned = [
        line.name
        for line in declared.lines
        if line.name
        and ("==" in line.text.partition(";")[0] or (line.is_held and ",<" in line.text))
    ]
    pinned += [each.name for each in declared.lock.packages] if declared.lock else []
    undated = [*pinned, "certifi", "pip", "torch", "torchaudio", "torchvision", "triton"]
    waiting = {index.url for index in declared.indexes if index.is_waiting}
    return {
        **resolver.build_question(specs.format_full_version(python), [], _format_platform(system)),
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


@dataclass
class Clash(Exception):
    lines: list[Line]
    """Those that are part of it."""
    reason: str = ""
    """uv's, on one line."""
    problem: Problem | None = None
    """The solver's refusal, where no torch fits to begin with."""
    torches: str = ""
    """The releases of torch that were to be had."""
    by: str = "uv: "
    """What introduces the reason."""

    @property
    def is_about_python(self) -> bool:
        return bool(re.search(_ABOUT_PYTHON, self.reason))

    @property
    def is_absence(self) -> bool:
        """Whether PyPI lacks a package or a version, for any Python."""
        is_about_torch = re.search(r"depends? on torch(vision|audio)?\b(?!-)", self.reason)
        return bool(re.search(_ABSENT, self.reason)) and not (
            self.is_about_python or is_about_torch
        )

    @property
    def lacks_wheels(self) -> bool:
        return "no wheels" in self.reason

    @property
    def missing(self) -> str | None:
        """The package or the pin that no index has."""
        gone = re.search(r"no version of (\S+)|(\S+) was not found", self.reason)
        return gone and (gone[1] or gone[2])

    @property
    def names(self) -> set[str]:
        return set(re.findall(r"[\w.-]+", self.reason))

    @property
    def packages(self) -> list[str]:
        """The packages of which the reason names versions, in its order."""
        return list(
            dict.fromkeys(re.findall(r"(?<![\w.-])([a-z][\w.-]*)(?:==|<=?|>=?)\d", self.reason))
        )

    @property
    def is_about_date(self) -> bool:
        return bool(
            re.search(r"only \S+ is available|exclude.newer|only the following", self.reason)
        )

    def mentions(self, requirement: str) -> bool:
        return requirement in self.reason

    def list_evidence(self) -> list[str]:
        reason = self.reason.partition(" hint: ")[0]
        if len(reason) > _MAX_REASON:
            reason = f"{reason[: _MAX_REASON // 2]} ... {reason[-_MAX_REASON // 2 :]}"
        evidence = [*map(str, self.lines[:8]), self.by + reason]
        if first := re.search(r"`(\S+)` was found on (https?:\S+), but not", self.reason):
            evidence.append(f"{first[2]} has {first[1]}, so that comes from nowhere else.")
        if self.torches and re.search(r"\btorch\b(?!-)", reason):
            evidence.append(f"Of torch, {self.torches} can be had here.")
        return evidence


def from_conflict(conflict: str, lines: Sequence[Line], torches: str = "") -> Clash:
    reason = " ".join(conflict.split())
    required = " ".join(re.findall(r"you require (.*?)(?:, we can| which )", reason))
    required = re.sub(r"\S+ depends? on \S+", "", required)
    names = set(map(distributions.normalize_name, re.findall(r"(?<!\S)[A-Za-z][\w.-]*", required)))
    return Clash([line for line in lines if line.name in names], reason, torches=torches)


@contextlib.contextmanager
def open_resolver(request: Request, machine: Machine, link: Link, emit: Emit) -> Iterator[Uv]:
    """Yield the uv that resolves for this host: its own, or ours where it is only described."""
    from wslcuda.hosts.in_process import InProcessLink
    from wslcuda.index import cache
    from wslcuda.settings import networks

    name, user, config = link.name, request.user, link.index_config
    is_on_host = not (link.is_replay or machine.system.is_described)
    if not is_on_host:
        link, user = InProcessLink(name, {}), None
    if not link.network and link.is_local:
        link.network = networks.build_local_network(request).encode()
    venv = machine.resolve_in_home(request.venv) if request.venv else ""
    config = read_index_config(user, venv, request.installer == "pip", link, config)
    mirror = request.pypi_mirror or (config["mirror"][0] if config["mirror"] else None)
    extras = [] if request.bundle else config["extra"]
    own = [UsersIndex(extra["url"], extra["source"], extra["is_pips"]) for extra in extras]
    # `plan` writes nothing, and `up` nothing before consent.
    keeps_cache = request.verb == "pick" and link.is_local and not request.refresh
    folder = cache.Cache().find_uv_folder() if keeps_cache else None
    options = build_uv_options(find_own_uv(link), mirror)
    platforms = wheel_names.TAGS.get(machine.system.platform, "")
    emit(Event("started", "solve", host=name))
    try:
        with contextlib.closing(Uv(link, options, user, folder, own, is_on_host, platforms)) as uv:
            yield uv
    finally:
        emit(Event("finished", "solve", host=name))


def read_index_config(
    user: str | None, venv: str, prefers_pip: bool, link: Link, known: IndexConfig | None = None
) -> IndexConfig:
    """Return the owner's own indexes, and give the link their logins and certificates."""
    config = known or link.call(index_config.observe, user=user, venv=venv, prefers_pip=prefers_pip)
    secrets = [(extra["login"], extra["certificates"]) for extra in config["extra"]]
    for login, certificates in [*secrets, *([config["mirror"][2:]] if config["mirror"] else [])]:
        link.network = network.Network.decode(link.network).add_mirror(login, certificates).encode()
    return config


def find_own_uv(link: Link) -> str | None:
    """Return the uv that came with wslcuda, if the host is this machine."""
    from uv import find_uv_bin

    with contextlib.suppress(FileNotFoundError):
        return find_uv_bin() if link.is_local else None
    return None


def find_default_index(link: Link, named: str | None, venv: str = "") -> str:
    """Return the mirror that uv or pip is set up with on this machine, or else uv's own index."""
    found = read_index_config(None, venv, False, link)["mirror"]
    if url := named or (found[0] if found else None):
        return url
    with contextlib.closing(Uv(link, build_uv_options(find_own_uv(link), None), None, None)) as uv:
        return uv.find_default_index()
