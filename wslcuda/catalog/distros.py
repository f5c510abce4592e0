"""Look up what a distro comes with, for a machine that is described and not observed."""

from functools import cache

import msgspec

from wslcuda.catalog import load


class Distro(msgspec.Struct, frozen=True):
    glibc: str
    python: str
    gccs: list[int]
    has_apt: bool = True
    apt_rejects_sha1: bool = False
    unconfirmed: list[str] = []


class _Table(msgspec.Struct):
    distros: dict[str, Distro]


@cache
def load_distros() -> dict[str, Distro]:
    """Return the distros by a name such as ubuntu:24.04."""
    return load("distros", _Table).distros
