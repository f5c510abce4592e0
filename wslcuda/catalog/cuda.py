"""Look up each CUDA series: the driver that it needs, and the GPUs that its nvcc compiles for."""

from functools import cache

from msgspec import Struct

from wslcuda.catalog import load
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks import torch_checks


class Release(Struct, frozen=True):
    series: str
    linux_driver: str
    windows_driver: str
    branch: int
    targets: tuple[str, ...]


class _Row(Struct):
    series: str
    linux_driver: str
    windows_driver: str
    branch: int
    targets: str


class _Table(Struct):
    releases: list[_Row]


@cache
def load_releases() -> dict[str, Release]:
    """Return the releases by series, oldest first."""
    return {
        row.series: Release(
            row.series, row.linux_driver, row.windows_driver, row.branch, tuple(row.targets.split())
        )
        for row in load("cuda", _Table).releases
    }


def format_variant(series: str) -> str:
    return "cu" + series.replace(".", "")


def parse_variant(variant_name: str) -> str:
    return f"{variant_name[2:-1]}.{variant_name[-1]}"


def parse_major(series: str) -> int:
    return parse_version(series)[0]


def is_same_major(one: str, other: str) -> bool:
    return parse_major(one) == parse_major(other)


def is_major(asked: str | None) -> bool:
    """Tell whether --cuda names a major version alone, such as 12."""
    return bool(asked and "." not in asked)


def is_admitted(asked: str | None, series: str) -> bool:
    """Tell whether `series` answers --cuda, which may name nothing, a major version or a series."""
    return asked in (None, series, str(parse_major(series)))


def narrow(asked: str | None, series: str | None) -> str | None:
    """Return `series` where --cuda leaves room for it, else what --cuda names."""
    return series if series and is_admitted(asked, series) else asked


def find_newest_series(driver: str) -> str | None:
    """Return the newest series that a driver of this branch supports in full."""
    branch = parse_version(driver)[0]
    within = [series for series, release in load_releases().items() if release.branch <= branch]
    return within[-1] if within else None


def find_first_branch(capability: str) -> int:
    """Return the driver branch that came with the first nvcc for this GPU. No older knows it."""
    releases = load_releases().values()
    return next((release.branch for release in releases if capability in release.targets), 0)


@cache
def find_best_target(targets: tuple[str, ...], capability: str) -> str | None:
    """Return the newest of `targets` whose compiled code runs on this GPU."""
    usable = [target for target in targets if torch_checks.can_run_on(target, capability)]
    return max(usable, key=parse_version, default=None)
