"""Read the requirements of a pyproject.toml: PEP 621's, the groups of PEP 735, and uv's."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
from msgspec import Struct

from wslcuda.inputs import poetry, reader
from wslcuda.inputs.package import Package
from wslcuda.inputs.poetry import PoetryTable
from wslcuda.inputs.requirements_txt import Parser
from wslcuda.results import UsageError
from wslcuda.target.base import distributions
from wslcuda.target.envs import extra_packages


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
    editable: bool = False
    marker: str | None = None
    extra: str | None = None
    group: str | None = None


class _Index(_Table, frozen=True):
    url: str
    name: str | None = None
    explicit: bool = False
    format: str = "simple"


class _Uv(_Table, frozen=True):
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


class _Dynamic(_Table, frozen=True):
    dependencies: _Files | None = None


class _Setuptools(_Table, frozen=True):
    dynamic: _Dynamic = _Dynamic()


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
        extras = {name: list(specs) for name, specs in project.optional_dependencies.items()}
        for name in self.document.dependency_groups:
            extras.setdefault(name, []).extend(self._expand_group(name))
        if tool.uv.dev_dependencies:
            extras.setdefault("dev", []).extend(tool.uv.dev_dependencies)
        requires = project.dependencies
        if files := tool.setuptools.dynamic.dependencies:
            names = [files.file] if isinstance(files.file, str) else files.file
            requires = [f'-r "{name}"' for name in names]
        if requires is None and project.name and "dependencies" not in project.dynamic:
            requires = []
        is_built = bool(self.document.build_system) if tool.uv.package is None else tool.uv.package
        package = Package(project.name, requires, extras, project.requires_python, is_built)
        return poetry.add_table(package, tool.poetry) if tool.poetry else package

    def locate(self, spec: str) -> str:
        name = re.escape(extra_packages.parse_name(spec) or spec).replace(r"\-", "[-_.]")
        patterns = (rf"[\"']{re.escape(spec)}[\"']", rf"(?i:^\"?{name}\"? *=)")
        return reader.locate(self.text, self.path, *patterns)

    def apply_source(self, spec: str, extras: Sequence[str], parser: Parser) -> str:
        """Return the line for a requirement, from where [tool.uv.sources] says it comes from."""
        name, folder = extra_packages.parse_name(spec), os.path.dirname(self.path)
        overrides = self.document.tool.uv.override_dependencies
        spec = next(
            (other for other in overrides if extra_packages.parse_name(other) == name), spec
        )
        for source in self._list_sources(name):
            is_chosen = (source.extra or source.group) in (None, *extras)
            is_for_linux = not re.search(r"== *.(darwin|win)|!= *.linux", source.marker or "", re.I)
            url = self._find_index_url(source.index)
            if not (is_chosen and is_for_linux):
                continue
            if url:
                parser.add_index(url, self.locate(url))
            elif source.path:
                place = os.path.abspath(os.path.join(folder, source.path))
                return "-e " + place if source.editable else place
            elif source.git or source.url:
                revision = source.rev or source.tag or source.branch
                where = poetry.format_url(source.git, revision, source.subdirectory) or source.url
                return f"{re.split(r'[<>=!~;( ]', spec)[0]} @ {where}"
        return spec

    def add_settings(self, parser: Parser) -> None:
        uv, declared = self.document.tool.uv, parser.declared
        urls = [*filter(None, [uv.index_url]), *uv.extra_index_url]
        if self.document.tool.poetry:
            urls += [source.url for source in self.document.tool.poetry.source if source.url]
        for url in urls:
            parser.add_index(url, self.locate(url))
        for index in uv.index:
            if not index.explicit:
                parser.add_index(index.url, self.locate(index.url), index.format == "flat")
        for url in uv.find_links:
            parser.add_index(url, self.locate(url), is_flat=True)
        for spec in uv.constraint_dependencies:
            parser.add_line(spec, self.locate(spec), is_constraint=True)
        declared.allows_prereleases |= uv.prerelease == "allow"
        for name in uv.no_binary_package:
            parser.add_line("--no-binary=" + name, self.path)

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
        groups, waiting, specs = self.document.dependency_groups, [name], []
        for group in waiting:  # It grows meanwhile, and takes each group once.
            for entry in groups.get(group, []):
                if isinstance(entry, str):
                    specs.append(entry)
                elif (included := entry.get("include-group", name)) not in waiting:
                    waiting.append(included)
        return specs


def parse(path: str, text: str) -> Pyproject:
    try:
        return Pyproject(path, text, msgspec.convert(reader.parse_toml(text, path), _Document))
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} cannot be read: {error}") from None
