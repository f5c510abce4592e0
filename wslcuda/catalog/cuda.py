"""CUDA series: the driver that each needs, and the GPUs that its nvcc compiles for."""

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


@cache
def load_releases() -> dict[str, Release]:
    """By series, oldest first."""
    rows = load("cuda")["releases"]
    return {
        row["series"]: Release(**{**row, "targets": tuple(row["targets"].split())}) for row in rows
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
    """The newest series that a driver of this branch supports in full."""
    within = [
        each.series for each in load_releases().values() if each.branch <= parse_version(driver)[0]
    ]
    return within[-1] if within else None


def find_first_branch(capability: str) -> int:
    """The driver branch that came with the first nvcc for this GPU. No older one knows it."""
    return next((each.branch for each in load_releases().values() if capability in each.targets), 0)


@cache
def find_best_target(targets: tuple[str, ...], capability: str) -> str | None:
    """The newest of `targets` whose compiled code runs on this GPU."""
    serving = [each for each in targets if torch_checks.can_run_on(each, capability)]
    return max(serving, key=parse_version, default=None)
