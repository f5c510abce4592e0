"""Choose the one file of each Python package that a host needs, and fetch it."""

import re
import tarfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct
from packaging import tags, utils

from wslcuda.bundles.archive import Contents
from wslcuda.inputs import reader
from wslcuda.inputs.declared import Declared
from wslcuda.machine.model import System
from wslcuda.relay.store import Store
from wslcuda.solve.joint.uv import Uv, build_question
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

_AT_ONCE = 6
_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class File(Struct, frozen=True):
    url: str = ""
    hashes: dict[str, str] = {}
    path: str = ""
    """In place of a URL, for a file of a local index."""

    @property
    def name(self) -> str:
        return unquote((self.url or self.path).partition("?")[0].rpartition("/")[2])


class _Package(Struct, frozen=True):
    name: str
    version: str = ""
    wheels: list[File] = []
    sdist: File | None = None


class Fetcher:
    def __init__(self, uv: Uv, store: Store, system: System) -> None:
        self.uv, self._store, self._system = uv, store, system

    def resolve(
        self, requirements: Iterable[str], python: str, preferred: dict[str, str]
    ) -> dict[str, File]:
        question = build_question(python, self._system, Declared(), None)
        question["requirements"], question["preferred"] = list(requirements), preferred
        return self.choose(self.uv.export(question), python)

    def choose(self, pylock: str, python: str) -> dict[str, File]:
        """Return the best wheel of each package in a pylock.toml, or else its source archive."""
        ranks = {tag: rank for rank, tag in enumerate(list_tags(python, self._system))}
        listed = reader.parse_toml(pylock, "uv's pylock.toml").get("packages", [])
        chosen = {}
        for package in msgspec.convert(listed, list[_Package]):
            fitting = [
                (ranks[tag], wheel)
                for wheel in package.wheels
                for tag in (utils.parse_wheel_filename(wheel.name)[3] if wheel.name else ())
                if tag in ranks
            ]
            file = min(fitting, key=lambda pair: pair[0])[1] if fitting else package.sdist
            if not (file and file.name):
                message = f"no index has a file of {package.name} {package.version} for this host"
                raise Problem("no-solution", message)
            chosen[package.name] = file
        return chosen

    def fetch(self, chosen: dict[str, File]) -> Contents:
        def fetch_one(file: File) -> Path:
            url = file.url or Path(file.path).absolute().as_uri()
            return self._store.fetch(url, file.hashes.get("sha256"))

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            paths = pool.map(fetch_one, chosen.values())
            names = (f"wheels/{project}/{file.name}" for project, file in chosen.items())
            return dict(zip(names, paths, strict=True))


def list_tags(python: str, system: System) -> list[tags.Tag]:
    """List the tags of the wheels that this Python takes there, the best first."""
    version, abi = parse_version(python)[:2], "cp" + python.replace(".", "")
    platforms = [
        f"{name}_{system.arch}"
        for minor in range(parse_version(system.glibc or "2.17")[1], 4, -1)
        for name in filter(None, [f"manylinux_2_{minor}", _OLD_MANYLINUX.get(minor)])
    ] + [f"linux_{system.arch}"]
    abis = [abi + "m" if version < (3, 8) else abi]
    return [
        *tags.cpython_tags(version, abis, platforms),
        *tags.compatible_tags(version, abi.rstrip("t"), platforms),
    ]


def read_build_requires(path: Path) -> list[str]:
    """Return what a source archive declares that it is built with. None of it is run."""
    if not tarfile.is_tarfile(path):
        return []
    with tarfile.open(path) as archive:
        for member in archive:
            is_own = re.fullmatch(r"[^/]+/pyproject\.toml", member.name) and member.isreg()
            if is_own and (file := archive.extractfile(member)):
                return parse_build_requires(file.read(1 << 20).decode("utf-8-sig", "replace"))
    return []


def parse_build_requires(pyproject: str) -> list[str]:
    system = reader.parse_toml(pyproject, "pyproject.toml").get("build-system", {})
    requires = msgspec.convert(system, dict[str, object]).get("requires", [])
    return [line for line in msgspec.convert(requires, list[str]) if "@" not in line]
