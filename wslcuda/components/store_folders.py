"""Plan what the toolkits, compilers and headers in wslcuda's own folders have in common."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from wslcuda.components.base import DesiredState, DiskNeed, Download
from wslcuda.hosts.link import Link
from wslcuda.lockfile import Package as LockedPackage
from wslcuda.results import Emit, Event, Step
from wslcuda.sizes import format_size
from wslcuda.target import Problem
from wslcuda.target.net import network
from wslcuda.target.toolchain.store import SYSTEM, Package, Pins

# Unpacked, each of these takes more than so many times its download.
_UNPACKED_RATIO = 2


class Channel(NamedTuple):
    url: str
    steps: list[Step]
    warnings: list[str]


def choose_channel(role: str, goal: DesiredState, link: Link | None) -> Channel:
    """Return conda-forge, or the mirror that the request or the caller's conda settings name.

    The link is given that mirror's login.
    """
    from wslcuda.inputs import condarc

    if goal.request.conda_mirror:
        return Channel(goal.request.conda_mirror, [], [])
    if link is None or link.is_replay:
        return Channel(condarc.get_default_channel(), [], [])
    from wslcuda.target.toolchain import micromamba

    mirror, warnings = condarc.find_mirror(link.call(micromamba.read_settings))
    if mirror is None:
        return Channel(condarc.get_default_channel(), [], warnings)
    link.network = network.Network.decode(link.network).add_mirror(mirror.login, "").encode()
    step = Step(role, "use channel", [mirror.url], f"for conda-forge, as {mirror.source} says")
    return Channel(mirror.url, [step], warnings)


@contextlib.contextmanager
def announce_choice(link: Link, emit: Emit) -> Iterator[None]:
    emit(Event("started", "choose", host=link.name))
    try:
        yield
    except Problem:
        emit(Event("failed", "choose", host=link.name))
        raise
    emit(Event("finished", "choose", host=link.name))


def require_usable(path: str, goal: DesiredState, link: Link) -> None:
    from wslcuda.target.toolchain import staging

    if not link.is_replay and not path.startswith(SYSTEM + "/"):
        link.call(staging.require_usable_by, path=path, user=goal.machine.owner.name)


def to_pins(locked: dict[str, LockedPackage] | None) -> Pins:
    pins: Pins = msgspec.to_builtins(locked or {})
    return pins


def describe_download(source: str, path: str, packages: Sequence[Package]) -> str:
    size = sum(package["size"] for package in packages)
    return f"from {source}, into {path}" + (f"; {format_size(size)} to download" if size else "")


def list_downloads(packages: Sequence[Package]) -> list[Download]:
    return [
        Download(_classify(package["url"]), package["name"], package["version"], package["url"])
        for package in packages
    ]


def _classify(url: str | None) -> Literal["wheel", "tar", "conda"]:
    if url is None:
        return "wheel"
    return "tar" if url.endswith(".tar.xz") else "conda"


def estimate_disk_need(path: str, goal: DesiredState, packages: Sequence[Package]) -> DiskNeed:
    disk = "/usr" if path.startswith(SYSTEM + "/") else goal.machine.owner.home
    size = sum(package["size"] for package in packages)
    return DiskNeed(disk, _UNPACKED_RATIO * size, download=size)


def find_default_channel(link: Link) -> str:
    """Return conda-forge, or the caller's mirror of it, whose login the link is then given."""
    from wslcuda.inputs import condarc
    from wslcuda.target.toolchain import micromamba

    mirror, _ = condarc.find_mirror(link.call(micromamba.read_settings))
    if mirror is None:
        return condarc.get_default_channel()
    link.network = network.Network.decode(link.network).add_mirror(mirror.login, "").encode()
    return mirror.url
