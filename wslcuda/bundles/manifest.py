"""A bundle's manifest lists its files and its stack. It names no server, key or path outside."""

from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from wslcuda.lockfile import Platform

NAME = "manifest.json"
START = "start-wslcuda"
FORMAT: Final = 1
BUNDLE_URL = "http://bundle.invalid"
"""The indexes of a bundle are under this name, which no server has."""

# No part begins with a dot, so none leads upwards.
_PART = r"[\w+~%!=@:-][\w+~%!=@:.-]*"
_Name = Annotated[str, Meta(pattern=rf"\A{_PART}(/{_PART})*\Z", max_length=1000)]
_Pin = Annotated[str, Meta(pattern=r"\A[a-z0-9][\w.-]*(\[[\w,.-]+\])?==[\w.+!]+\Z")]
_Version = Annotated[str, Meta(pattern=r"\A[0-9][\w.+]*\Z")]


class File(Struct, frozen=True):
    size: int
    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Settings(Struct, frozen=True, kw_only=True):
    """These are the settings of `up` that give the bundle's stack."""

    cuda: _Version
    torch: Annotated[str, Meta(pattern=r"\A([0-9][\w.+]*|none)\Z")]
    python: _Version | None
    packages: list[str]
    with_: list[_Pin]
    nightly: bool
    no_system: bool
    rootless: bool
    slim: bool
    no_build_deps: bool
    build_deps: list[str]
    toolkit_from: str | None


class Manifest(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    platform: Platform
    glibc: _Version | None
    settings: Settings
    is_torch_from_pypi: bool
    debs: dict[str, list[str]]
    """The versions of each of apt's packages."""
    files: dict[_Name, File]
