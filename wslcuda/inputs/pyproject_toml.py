"""Read the requirements of a pyproject.toml: PEP 621's, the groups of PEP 735, and uv's."""

import contextlib
import datetime
import math
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement

from wslcuda.inputs import poetry, reader, specs
from wslcuda.inputs.declared import Declared, Package
from wslcuda.inputs.poetry import PoetryTable
from wslcuda.inputs.requirements_txt import EVERY, Parser, match_torch_index
from wslcuda.results import UsageError
from wslcuda.target.base import distributions


class _Table(Struct, frozen=True, rename="kebab"):
    pass


class _Project(_Table, frozen=True):
    name: str | None = None
    requires_python: str | None = None
    dependencies: list[str] | None = None
    optional_dependencies: dict[str, list[str]] = {}
    dynamic: list[str] = []


class _Source(_Table, frozen=True):
    index: str | None = None
    git: str | None = None
    rev: str | None = None
    tag: str | None = None
    branch: str | None = None
    subdirectory: str | None = None
    url: str | None = None
    path: str | None = None
    editable: bool | None = None
    workspace: bool = False
    marker: str | None = None
    extra: str | None = None
    group: str | None = None


class _Index(_Table, frozen=True):
    url: str
    name: str | None = None
    explicit: bool = False
    default: bool = False
    format: str = "simple"


class _Workspace(_Table, frozen=True):
    members: list[str] = []


class _Uv(_Table, frozen=True):
    workspace: _Workspace | None = None
    no_index: bool = False
    no_build: bool = False
    no_build_package: list[str] = []
    exclude_newer: object = None
    default_groups: str | list[str] = msgspec.field(default_factory=lambda: ["dev"])
    sources: dict[str, _Source | list[_Source]] = {}
    index: list[_Index] = []
    index_url: str | None = None
    extra_index_url: list[str] = []
    find_links: list[str] = []
    constraint_dependencies: list[str] = []
    override_dependencies: list[str] = []
    dev_dependencies: list[str] = []
    prerelease: str | None = None
    no_binary_package: list[str] = []
    package: bool | None = None


class _Files(_Table, frozen=True):
    file: str | list[str] = []

    def list_lines(self) -> list[str]:
        names = [self.file] if isinstance(self.file, str) else self.file
        return [f'-r "{name}"' for name in names]


class _Dynamic(_Table, frozen=True):
    dependencies: _Files | None = None
    optional_dependencies: dict[str, _Files] = {}


class _Setuptools(_Table, frozen=True):
    dynamic: _Dynamic = _Dynamic()
    packages: object = None
    py_modules: object = None
    package_dir: object = None


class _Tools(_Table, frozen=True):
    uv: _Uv = _Uv()
    poetry: PoetryTable | None = None
    setuptools: _Setuptools = _Setuptools()


class _Document(_Table, frozen=True):
    project: _Project = _Project()
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _Tools = _Tools()
    build_system: dict[str, object] | None = None


@dataclass(frozen=True)
class Pyproject:
    path: str
    text: str
    document: _Document

    def read_package(self) -> Package:
        project, tool = self.document.project, self.document.tool
        extras = {name: list(lines) for name, lines in project.optional_dependencies.items()}
        for name in self.document.dependency_groups:
            extras.setdefault(name, []).extend(self._expand_group(name))
        if tool.uv.dev_dependencies:
            extras.setdefault("dev", []).extend(tool.uv.dev_dependencies)
        requires = project.dependencies
        if files := tool.setuptools.dynamic.dependencies:
            requires = files.list_lines()
        for name, files in tool.setuptools.dynamic.optional_dependencies.items():
            extras[name] = files.list_lines()
        if requires is None and project.name and "dependencies" not in project.dynamic:
            requires = []
        is_built = bool(self.document.build_system) if tool.uv.package is None else tool.uv.package
        package = Package(project.name, requires, extras, project.requires_python, is_built)
        return poetry.add_table(package, tool.poetry) if tool.poetry else package

    def is_left_to_discovery(self) -> bool:
        """Tell whether setuptools builds it, and has to guess which folders are its packages."""
        own = self.document.tool.setuptools
        backend = str((self.document.build_system or {}).get("build-backend", "setuptools"))
        return backend.startswith("setuptools") and (
            own.packages is own.py_modules is own.package_dir is None
        )

    def locate(self, spec: str) -> str:
        name = re.escape(distributions.parse_name(spec) or spec).replace(r"\-", "[-_.]")
        patterns = (rf"[\"']{re.escape(spec)}[\"']", rf"(?i:^\"?{name}\"? *=)")
        return reader.locate(self.text, self.path, *patterns)

    def list_lines(
        self, wanted: Iterable[str], extras: Sequence[str], parser: Parser
    ) -> Iterator[tuple[str, str]]:
        """Yield the lines for these requirements, each with its place in the file."""
        root = self._find_workspace(parser) or self
        for spec in wanted:
            for line in self._apply_sources(spec, root, extras, parser):
                yield line, self.locate(spec)

    def _apply_sources(
        self, spec: str, root: "Pyproject", extras: Sequence[str], parser: Parser
    ) -> Iterator[str]:
        """Yield a requirement's lines: one for each source that uv has for it, and the rest."""
        name = distributions.parse_name(spec)
        overrides = self.document.tool.uv.override_dependencies
        overriding = [
            other for other in overrides if name and distributions.parse_name(other) == name
        ]
        owner = self if any(self._list_sources(name)) else root
        sources = [
            source
            for source in owner._list_sources(name)
            if (source.extra or source.group) in (None, *extras)
        ]
        for line in overriding or [spec]:
            try:
                requirement = Requirement(line)
            except InvalidRequirement:
                yield line  # The parser says what is wrong with it.
                continue
            if requirement.url or not sources:
                yield line
                continue
            own, requirement.marker = str(requirement.marker or ""), None
            for source in sources:
                place, option = owner._format_source(source, requirement, parser)
                yield _add_markers(place, own, source.marker) + option
            if all(source.marker for source in sources):
                rest = (specs.negate(str(source.marker)) for source in sources)
                yield _add_markers(str(requirement), own, *rest)

    def _format_source(
        self, source: _Source, requirement: Requirement, parser: Parser
    ) -> tuple[str, str]:
        """Return the requirement from that source, and the option that goes after its marker."""
        extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        if source.workspace or source.path:
            path = self._find_member(requirement.name, parser) if source.workspace else source.path
            place = os.path.abspath(os.path.join(os.path.dirname(self.path), str(path)))
            is_editable = source.workspace if source.editable is None else source.editable
            return f"{'-e ' if is_editable else ''}{place}{extras}", ""
        if source.git or source.url:
            revision = source.rev or source.tag or source.branch
            url = poetry.format_url(source.git, revision, source.subdirectory) or source.url
            return f"{requirement.name}{extras} @ {url}", ""
        url = self._find_index_url(source.index)
        if source.index and url is None:
            raise UsageError(
                f"{self.path}: {requirement.name} names the unknown index {source.index}"
            )
        is_elsewhere = (
            url
            and match_torch_index(url, parser.torch_mirror)
            and not specs.is_for_linux(source.marker)
        )
        return str(
            requirement
        ), f" --index-url {shlex.quote(url)}" if url and not is_elsewhere else ""

    def _find_workspace(self, parser: Parser) -> "Pyproject | None":
        """Return the root of the workspace that this is, or is a member of."""
        if self.document.tool.uv.workspace:
            return self
        own = os.path.abspath(self.path)
        above = parser.reader.find_projects(os.path.dirname(own), ["..", "../..", "../../.."])
        for path in sorted(set(above) - {own}, key=len, reverse=True):
            with contextlib.suppress(UsageError):  # It may be none of this project's business.
                root = parse(path, parser.reader.read_text(path))
                if root.document.tool.uv.workspace and own in root._list_members(parser):
                    return root
        return None

    def _list_members(self, parser: Parser) -> list[str]:
        patterns = (self.document.tool.uv.workspace or _Workspace()).members
        folder = os.path.abspath(os.path.dirname(self.path))
        return parser.reader.find_projects(folder, [".", *patterns])

    def _find_member(self, name: str, parser: Parser) -> str:
        for path in (self._find_workspace(parser) or self)._list_members(parser):
            found = parse(path, parser.reader.read_text(path)).document.project.name
            if distributions.normalize_name(found or "") == distributions.normalize_name(name):
                return os.path.dirname(path)
        raise UsageError(f"{self.path}: {name} is no member of the workspace")

    def list_default_groups(self) -> list[str]:
        """List the groups that uv sync installs unasked."""
        uv, groups = self.document.tool.uv, list(self.document.dependency_groups)
        groups += ["dev"] if uv.dev_dependencies else []
        return [name for name in groups if uv.default_groups == "all" or name in uv.default_groups]

    def add_settings(self, parser: Parser) -> None:
        uv, declared = self.document.tool.uv, parser.declared
        self._add_indexes(parser)
        for spec in uv.constraint_dependencies:
            parser.add_line(spec, self.locate(spec), is_constraint=True)
        overrides = replace(parser, declared=Declared())
        for spec in uv.override_dependencies:
            overrides.add_line(spec, self.locate(spec))
        declared.overrides += overrides.declared.lines
        declared.allows_prereleases |= uv.prerelease == "allow"
        options = [
            *(["--no-index"] if uv.no_index else []),
            *(
                "--only-binary=" + name
                for name in ([EVERY] if uv.no_build else uv.no_build_package)
            ),
            *("--no-binary=" + name for name in uv.no_binary_package),
        ]
        for option in options:
            parser.add_line(option, self.path)
        if uv.exclude_newer:
            declared.exclude_newer = _parse_last_day(uv.exclude_newer, self.path)

    def _add_indexes(self, parser: Parser) -> None:
        uv = self.document.tool.uv
        if table := self.document.tool.poetry:
            for url, replaces_pypi in poetry.list_indexes(table):
                parser.add_index(url, self.locate(url), "default" if replaces_pypi else "extra")
        for index in uv.index:
            if index.format == "flat" and not index.explicit:
                parser.add_index(index.url, self.locate(index.url), "flat")
            elif not index.explicit:
                parser.add_index(
                    index.url, self.locate(index.url), "default" if index.default else "extra"
                )
        for url in uv.extra_index_url:
            parser.add_index(url, self.locate(url))
        if uv.index_url:
            parser.add_index(uv.index_url, self.locate(uv.index_url), "default")
        for url in uv.find_links:
            parser.add_index(url, self.locate(url), "flat")

    def list_sync_flags(self, variant: str, extras: Sequence[str]) -> list[str]:
        """List the flags for those extras, and for the one that takes torch of that variant."""
        for_torch = [
            source.extra or source.group
            for source in self._list_sources("torch")
            if (self._find_index_url(source.index) or "").rstrip("/").endswith("/" + variant)
        ]
        groups = self.document.dependency_groups
        names = dict.fromkeys(filter(None, [*for_torch[:1], *extras]))
        return [
            word for name in names for word in ("--group" if name in groups else "--extra", name)
        ]

    def _list_sources(self, name: str | None) -> Iterator[_Source]:
        for key, sources in self.document.tool.uv.sources.items():
            if distributions.normalize_name(key) == name:
                yield from sources if isinstance(sources, list) else [sources]

    def _find_index_url(self, name: str | None) -> str | None:
        indexes = self.document.tool.uv.index
        return next((index.url for index in indexes if name and index.name == name), None)

    def _expand_group(self, name: str) -> list[str]:
        """List a group's requirements, with those of the groups that it includes."""
        listed = self.document.dependency_groups.items()
        groups = {distributions.normalize_name(key): entries for key, entries in listed}
        waiting, lines = [distributions.normalize_name(name)], []
        for group in waiting:  # It grows meanwhile, and takes each group once.
            if group not in groups:
                raise UsageError(f"{self.path}: the group {name} includes {group}, which is none")
            for entry in groups[group]:
                if isinstance(entry, str):
                    lines.append(entry)
                else:
                    included = distributions.normalize_name(entry.get("include-group", name))
                    waiting += {included} - set(waiting)
        return lines


def parse(path: str, text: str) -> Pyproject:
    """Parse a pyproject.toml, or a uv.toml, which is its table [tool.uv] alone."""
    document = reader.parse_toml(text, path)
    if os.path.basename(path) == "uv.toml":
        document = {"tool": {"uv": document}}
    try:
        return Pyproject(path, text, msgspec.convert(document, _Document))
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} cannot be read: {error}") from None


def _add_markers(line: str, *markers: str | None) -> str:
    marker = " and ".join(f"({marker})" for marker in markers if marker)
    return f"{line} ; {marker}" if marker else line


def _parse_last_day(limit: object, path: str) -> str:
    """Return the last whole day that uv's exclude-newer admits."""
    text, today = str(limit).strip(), datetime.date.today()
    if span := re.fullmatch(r"(?i)P?T?(\d{1,4}) *([dwh])[a-z]*", text):
        days = int(span[1]) * {"w": 7, "d": 1, "h": 1 / 24}[span[2].lower()]
        return str(today - datetime.timedelta(math.ceil(days) + 1))
    try:
        day = datetime.date.fromisoformat(text[:10])
    except ValueError:
        raise UsageError(
            f"{path}: exclude-newer is neither a date nor a span: {text[:40]}"
        ) from None
    return str(day - datetime.timedelta(1) if text[10:] and "23:59" not in text else day)
