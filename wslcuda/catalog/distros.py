"""What a distro comes with, for a machine that is described and not observed."""

from functools import cache

import msgspec

from wslcuda.catalog import load


class Distro(msgspec.Struct, frozen=True):
    glibc: str
    python: str
    gccs: list[int]
    apt_rejects_sha1: bool = False
    unconfirmed: list[str] = []


@cache
def load_distros() -> dict[str, Distro]:
    """By a name such as ubuntu:24.04."""
    return msgspec.convert(load("distros")["distros"], dict[str, Distro])
