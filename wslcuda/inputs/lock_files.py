"""Read a project's lock file, of wslcuda, uv, Poetry or PEP 751, into one form."""

import os
import re
from typing import TypeVar
from urllib.parse import parse_qs, urlsplit

import msgspec
from msgspec import Struct

from wslcuda import lockfile, stored
from wslcuda.inputs import poetry, reader
from wslcuda.inputs.declared import Locked, ProjectLock
from wslcuda.results import UsageError
from wslcuda.target.base import distributions

T = TypeVar("T")


class _Table(Struct, frozen=True, rename="kebab"):
    pass


class _File(_Table, frozen=True):
    hash: str | None = None
    hashes: dict[str, str] = {}
    url: str | None = None
    path: str | None = None


class _UvPackage(_Table, frozen=True):
    name: str
    version: str = ""
    source: dict[str, str] = {}
    resolution_markers: list[str] = []
    sdist: _File = _File()
    wheels: list[_File] = []


class _UvLock(_Table, frozen=True):
    package: list[_UvPackage] = []


class _PoetryPackage(_Table, frozen=True):
    name: str
    version: str
    markers: str | dict[str, str] = ""
    files: list[_File] = []
    source: dict[str, object] = {}


class _PoetryMetadata(_Table, frozen=True):
    files: dict[str, list[_File]] = {}
    """Where locks before format 2 have the hashes."""


class _PoetryLock(_Table, frozen=True):
    package: list[_PoetryPackage] = []
    metadata: _PoetryMetadata = _PoetryMetadata()


class _Vcs(_Table, frozen=True):
    url: str
    commit_id: str
    requested_revision: str | None = None
    subdirectory: str | None = None


class _Directory(_Table, frozen=True):
    path: str
    editable: bool = False


class _PylockPackage(_Table, frozen=True):
    name: str
    version: str = ""
    marker: str = ""
    index: str | None = None
    vcs: _Vcs | None = None
    directory: _Directory | None = None
    archive: _File | None = None
    sdist: _File = _File()
    wheels: list[_File] = []


class _Pylock(_Table, frozen=True):
    lock_version: str
    default_groups: list[str] = []
    packages: list[_PylockPackage] = []


def is_lock(path: str) -> bool:
    names = (lockfile.NAME, "uv.lock", "poetry.lock")
    return os.path.basename(path).lower() in names or lockfile.is_pylock(path)


def parse(path: str, text: str) -> ProjectLock:
    name = os.path.basename(path).lower()
    if name == lockfile.NAME:
        return from_own(path, stored.parse(text, path, lockfile.Lock, "lock file", lockfile.FORMAT))
    if name == "uv.lock":
        packages = list(map(_from_uv, _convert(path, text, _UvLock).package))
    elif name == "poetry.lock":
        lock = _convert(path, text, _PoetryLock)
        packages = [_from_poetry(package, lock.metadata) for package in lock.package]
    else:
        pylock = _convert(path, text, _Pylock)
        if not pylock.lock_version.startswith("1."):
            raise UsageError(f"{path} has the format {pylock.lock_version}", "Upgrade wslcuda.")
        packages = [_from_pylock(package, pylock.default_groups) for package in pylock.packages]
    for package in packages:
        line = " ".join([f"{package.name}=={package.version}", *package.hashes])
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*==[\w.+!-]*( \w+:\w+)*", line):
            raise UsageError(f"{path} cannot be read: {line[:100]!r} is no locked package")
    return ProjectLock(path, packages)


def from_own(path: str, lock: lockfile.Lock) -> ProjectLock:
    packages = [
        Locked(name, wheel.version, hashes=tuple("sha256:" + each for each in wheel.sha256))
        for name, wheel in lock.wheels.items()
    ]
    urls = {key: each.exact for key, each in lock.urls.items()}
    return ProjectLock(path, packages, lock.python, lock.platform.arch, urls, lock.relaxed)


def _convert(path: str, text: str, kind: type[T]) -> T:
    try:
        return msgspec.convert(reader.parse_toml(text, path), kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} cannot be read: {error}") from None


def _from_uv(package: _UvPackage) -> Locked:
    name, source = distributions.normalize_name(package.name), package.source
    hashes = _list_hashes([package.sdist, *package.wheels])
    marker = " or ".join(f"({marker})" for marker in package.resolution_markers)
    if "git" in source:
        parts = urlsplit(source["git"])
        query = {key: values[0] for key, values in parse_qs(parts.query).items()}
        asked = query.get("rev") or query.get("tag") or query.get("branch")
        url = source["git"].partition("#")[0].partition("?")[0]
        return _from_git(name, marker, url, asked, parts.fragment, query.get("subdirectory"))
    if "url" in source:
        return _from_archive(name, marker, source["url"], hashes)
    if "registry" not in source:  # A folder, which the project's own files name.
        return Locked(name)
    return Locked(name, package.version, marker, hashes, index=source["registry"])


def _from_poetry(package: _PoetryPackage, metadata: _PoetryMetadata) -> Locked:
    name = distributions.normalize_name(package.name)
    hashes = _list_hashes(package.files or metadata.files.get(package.name, []))
    markers = [package.markers] if isinstance(package.markers, str) else package.markers.values()
    # The extra that it is for is not known here, so such a marker counts as met.
    is_plain = all(marker and not re.search(r"\bextra\b", marker) for marker in markers)
    marker = " or ".join(f"({marker})" for marker in markers) if is_plain else ""
    source = {key: str(value) for key, value in package.source.items()}
    if source.get("type") == "git":
        asked = source.get("reference") if source.get("reference") != "HEAD" else None
        commit, folder = source.get("resolved_reference", ""), source.get("subdirectory")
        return _from_git(name, marker, source.get("url", ""), asked, commit, folder)
    if source.get("type") == "url":
        return _from_archive(name, marker, source.get("url", ""), hashes)
    if source.get("type") in ("directory", "file"):
        return Locked(name)
    return Locked(name, package.version, marker, hashes, index=source.get("url"))


def _from_pylock(package: _PylockPackage, default_groups: list[str]) -> Locked:
    def judge(clause: re.Match[str]) -> str:
        is_member = clause[3] == "dependency_groups" and clause[1] in default_groups
        return f"os_name {'!=' if is_member != bool(clause[2]) else '=='} ''"

    name = distributions.normalize_name(package.name)
    # No requirement may ask about these, so each such clause becomes one that is true or false.
    selection = r"""["']([\w.-]+)["'] (not )?in (extras|dependency_groups)"""
    marker = re.sub(selection, judge, package.marker)
    if vcs := package.vcs:
        asked = vcs.requested_revision
        return _from_git(name, marker, vcs.url, asked, vcs.commit_id, vcs.subdirectory)
    if archive := package.archive:
        place = archive.url or poetry.format_path(archive.path or "")
        return _from_archive(name, marker, place, _list_hashes([archive]))
    if folder := package.directory:
        place = ("-e " if folder.editable else "") + poetry.format_path(folder.path)
        return Locked(name, marker=marker, url=place, exact_url=place)
    hashes = _list_hashes([package.sdist, *package.wheels])
    return Locked(name, package.version, marker, hashes, index=package.index)


def _from_git(
    name: str, marker: str, url: str, asked: str | None, commit: str, folder: str | None
) -> Locked:
    spelled, exact = (poetry.format_url(url, each, folder) for each in (asked, commit or asked))
    return Locked(name, marker=marker, url=spelled, exact_url=exact)


def _from_archive(name: str, marker: str, url: str, hashes: tuple[str, ...]) -> Locked:
    fragment = (
        "#" + hashes[0].replace(":", "=") if hashes and "://" in url and "#" not in url else ""
    )
    return Locked(name, marker=marker, url=url, exact_url=url + fragment)


def _list_hashes(files: list[_File]) -> tuple[str, ...]:
    listed = (file.hash or "sha256:" + file.hashes.get("sha256", "") for file in files)
    return tuple(each for each in listed if re.fullmatch(r"sha256:\w+", each))
