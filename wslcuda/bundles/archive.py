"""Write a bundle, or open one, check every byte and serve its files. Nothing is unpacked."""

import hashlib
import html
import io
import json
import os
import re
import tarfile
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

import msgspec
from packaging.utils import canonicalize_name

from wslcuda.bundles import manifest
from wslcuda.bundles.manifest import BUNDLE_URL, File, Manifest
from wslcuda.components.base import Download
from wslcuda.machine.model import Machine
from wslcuda.relay import content
from wslcuda.relay.content import CHUNK_BYTES, Absent, Content, Wish
from wslcuda.results import Step, UsageError
from wslcuda.settings.request import Request
from wslcuda.solve import advice
from wslcuda.solve.pins import locked
from wslcuda.target import Problem
from wslcuda.target.base import files, user_files
from wslcuda.target.base.problem import shorten
from wslcuda.target.base.system import parse_version

_MAX_MANIFEST_BYTES = 16 << 20
_HASHING_THREADS = 4
_PYTHON = re.compile(r"python/(cpython-(\d+)\.(\d+)\.(\d+)(\+freethreaded)?-linux-(\w+)-gnu)/.*")
_COPY_AGAIN = "Copy it again, or make it anew with wslcuda bundle."
Contents = dict[str, Path]
"""This holds where each file is now, by its name in the bundle."""


class Bundle:
    def __init__(self, path: str, sha256: str | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._file = _open(path)
        try:
            self.manifest, self._offsets = self._read_index()
            self._require_intact(sha256)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def list_settings(self) -> dict[str, object]:
        settings = msgspec.structs.asdict(self.manifest.settings)
        if settings["torch"] == "none":
            settings["packages"] = settings["nightly"] = None
        named = {name: value for name, value in settings.items() if value}
        return {**named, "as_of": "none", "addon_mirror": "none"}

    def list_steps(self, role: str) -> list[Step]:
        return [Step(role, "use bundle", [self._path], f"its sha256 is {self._sha256}")]

    def name_mirrors(self, request: Request) -> Request:
        return replace(
            request,
            torch_mirror="pypi" if self.manifest.is_torch_from_pypi else BUNDLE_URL + "/whl",
            pypi_mirror=BUNDLE_URL + "/simple",
            python_mirror=BUNDLE_URL + "/pythons.json",
            conda_mirror=BUNDLE_URL + "/conda",
        )

    def require_fit(self, machine: Machine) -> None:
        theirs, ours, glibc = (
            self.manifest.platform,
            locked.read_platform(machine),
            machine.system.glibc,
        )
        if theirs.arch != ours.arch or not glibc:
            why = f"It is for Linux on {theirs.arch}, and this host is {machine.system}."
        elif self.manifest.debs and theirs != ours:
            why = f"Its debs are for {theirs}, and this host is {ours}."
        elif parse_version(glibc) < parse_version(self.manifest.glibc or "0"):
            why = f"Its wheels are for glibc {self.manifest.glibc}, and this host has {glibc}."
        else:
            return
        raise _build_misfit([why])

    def require_debs(self, downloads: Iterable[Download]) -> None:
        lacking = [
            f"{each.name} {each.version}"
            for each in downloads
            if each.kind == "deb" and each.version not in self.manifest.debs.get(each.name, [])
        ]
        if lacking:
            raise _build_misfit([f"apt needs {', '.join(shorten(lacking))}, which it lacks."])

    def allow(self, url: str) -> None:
        """Do nothing: no request reaches a server."""

    def open(self, wish: Wish) -> Content:
        """Return the file whose name the URL ends in, so that it stands for any mirror."""
        url = wish.url
        path = unquote(url.partition("?")[0]).replace("/./", "/")
        if page := re.fullmatch(rf"{BUNDLE_URL}/(?:simple|whl(?:/nightly)?/\w+)/([\w.-]+)/?", path):
            return self._list_wheels(canonicalize_name(page[1]))
        if path == BUNDLE_URL + "/pythons.json":
            return self._list_pythons()
        parts = path.split("/")[3:]
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            for name in (tail, "mirror/" + tail):
                if name in self._offsets:
                    return Content(self.manifest.files[name].size, partial(self._read, name))
        # Told that a source has no Release file, apt would drop what it knows of it.
        is_foreign = path.endswith("/InRelease") and not self._open_quietly(url[:-9] + "Release")
        raise Absent(503 if is_foreign else 404)

    def probe(self, wish: Wish) -> Content:
        return self.open(wish)

    def _open_quietly(self, url: str) -> Content | None:
        try:
            return self.open(Wish(url))
        except Absent:
            return None

    def _read(self, name: str, offset: int, count: int) -> bytes:
        left = self.manifest.files[name].size - offset
        return self._read_at(self._offsets[name] + offset, min(count, left))

    def _read_at(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)

    def _list_wheels(self, project: str) -> Content:
        folder = f"wheels/{project}/"
        links = [
            f'<a href="./{quote(name)}#sha256={file.sha256}">{html.escape(name[len(folder) :])}</a>'
            for name, file in self.manifest.files.items()
            if name.startswith(folder)
        ]
        if not links:
            raise Absent
        return content.from_bytes("\n".join(links).encode(), "text/html")

    def _list_pythons(self) -> Content:
        """Return the list of downloads in the form that uv reads."""
        entries = {
            match[1]: {
                "name": "cpython",
                "arch": {"family": match[6], "variant": None},
                "os": "linux",
                "libc": "gnu",
                **dict(
                    zip(("major", "minor", "patch"), map(int, match.group(2, 3, 4)), strict=True)
                ),
                "prerelease": "",
                "url": f"{BUNDLE_URL}/{quote(match[0])}",
                "sha256": self.manifest.files[match[0]].sha256,
                "variant": "freethreaded" if match[5] else None,
            }
            for match in filter(None, map(_PYTHON.fullmatch, self.manifest.files))
        }
        return content.from_bytes(json.dumps(entries).encode(), "application/json")

    def _read_index(self) -> tuple[Manifest, dict[str, int]]:
        try:
            with tarfile.open(fileobj=self._file, mode="r:") as archive:
                first = archive.next()
                if not (
                    first and first.name == manifest.NAME and first.size <= _MAX_MANIFEST_BYTES
                ):
                    raise self._refuse("it does not begin with a manifest")
                listed = self._parse(self._file.read(first.size))
                members = archive.getmembers()[1:]
        except tarfile.TarError as error:
            raise self._refuse(f"it is cut off, or no bundle at all: {error}") from None
        for member in members:
            file = listed.files.get(member.name)
            if not (file and member.isreg() and not member.issparse() and member.size == file.size):
                raise self._refuse(f"{member.name!r} is not as its manifest lists it")
        offsets = {member.name: member.offset_data for member in members}
        if len(members) != len(offsets) or len(offsets) != len(listed.files):
            raise self._refuse("it is cut off, or holds a file twice")
        return listed, offsets

    def _parse(self, raw: bytes) -> Manifest:
        try:
            fields = msgspec.json.decode(raw, type=dict[str, object])
            if isinstance(number := fields.get("format"), int) and number > manifest.FORMAT:
                message = f"{self._path} was written by a newer wslcuda (format {number})"
                raise Problem("newer-format", message, hint="Start the wslcuda that it holds.")
            return msgspec.convert(fields, Manifest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._refuse(f"its manifest is wrong: {error}") from None

    def _require_intact(self, sha256: str | None) -> None:
        size = os.fstat(self._file.fileno()).st_size
        if sha256:  # That covers the manifest, and with it every file.
            self._sha256 = self._hash(0, size)
            if self._sha256 != sha256:
                raise self._refuse(f"its sha256 is {self._sha256}, not {sha256}")
            return
        listed = self.manifest.files
        largest_first = sorted(listed, key=lambda name: -listed[name].size)
        pool = ThreadPoolExecutor(_HASHING_THREADS)
        try:
            whole = pool.submit(self._hash, 0, size)  # For the plan, which shows it.
            hashes = pool.map(self._hash_file, largest_first)
            for name, actual in zip(largest_first, hashes, strict=True):
                if actual != listed[name].sha256:
                    raise self._refuse(f"{name} has been altered")
            self._sha256 = whole.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C waits for no gigabytes.

    def _hash_file(self, name: str) -> str:
        return self._hash(self._offsets[name], self.manifest.files[name].size)

    def _hash(self, start: int, size: int) -> str:
        digest, end = hashlib.sha256(), start + size
        for offset in range(start, end, CHUNK_BYTES):
            digest.update(self._read_at(offset, min(end - offset, CHUNK_BYTES)))
        return digest.hexdigest()

    def _refuse(self, why: str) -> Problem:
        return Problem("bad-bundle", f"{self._path} cannot be used: {why}", hint=_COPY_AGAIN)


def _open(path: str) -> BinaryIO:
    try:
        user_files.call(_try_open, path)  # Under sudo, with the user's own rights.
        return files.open_regular(path)
    except OSError as error:
        raise UsageError(f"--bundle: {path} cannot be read: {error.strerror or error}") from None


def _build_misfit(evidence: list[str]) -> Problem:
    message = "the bundle is not for this host"
    return Problem("bundle-does-not-fit", message, evidence, advice.ANOTHER_BUNDLE)


def _try_open(path: str) -> None:
    files.open_regular(path).close()


def describe(contents: Contents) -> dict[str, File]:
    return {name: File(path.stat().st_size, _hash(path)) for name, path in contents.items()}


def write(path: str, listed: Manifest, contents: Contents) -> str:
    """Write the bundle, and return its sha256. The same contents give the same bytes."""
    encoded = msgspec.json.format(msgspec.json.encode(listed), indent=1)
    msgspec.json.decode(encoded, type=Manifest)  # What no run could read is not written.
    partial = files.name_partial_file(path)
    try:
        with open(partial, "xb") as output, tarfile.open(fileobj=output, mode="w") as archive:
            archive.copybufsize = 1 << 20  # type: ignore[attr-defined]
            archive.addfile(_describe_member(manifest.NAME, len(encoded)), io.BytesIO(encoded))
            for name, source in contents.items():
                with source.open("rb") as file:
                    archive.addfile(_describe_member(name, listed.files[name].size), file)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    return str(files.hash_file(path))


def _hash(path: Path) -> str:
    return str(files.hash_file(str(path)))


def _describe_member(name: str, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size, member.mode = size, 0o755 if name == manifest.START else 0o644
    return member
