"""Look up which distribution holds a module. A name that no table has is never guessed."""

from functools import cache

from msgspec import Struct

from wslcuda import catalog
from wslcuda.target.base.distributions import normalize_name, parse_name

_VARIANTS = ("cu", "gpu", "cpu", "full", "nightly", "headless", "python", "pytorch", "torch")


class _Corrections(Struct, frozen=True):
    on_pypi: dict[str, str]
    in_repositories: dict[str, str]
    often_called: list[str]
    never: frozenset[str]


def shorten(module: str) -> str:
    """Return as much of a dotted name as tells its distribution: google.protobuf, but numpy."""
    known = (name for name in _load_corrections().on_pypi if f"{module}.".startswith(name + "."))
    return next(known, module.partition(".")[0])


def find_requirement(module: str) -> str | None:
    """Return the line that installs a module, which `shorten` has named."""
    corrections = _load_corrections()
    if module in corrections.never:
        return None
    line = corrections.in_repositories.get(module) or corrections.on_pypi.get(module)
    return line or next(iter(_list_providers(module)), None)


def list_often_called() -> list[str]:
    return _load_corrections().often_called


def is_well_known(name: str) -> bool:
    """Tell whether a distribution is among the most downloaded."""
    return name in _read_table().replace("_", "-").lower().split()


def holds(name: str, module: str) -> bool:
    """Tell whether a package that a project names stands for that module."""
    own, usual = _list_usual_names(module)
    # As mmcv-full, pytorch-lightning and cupy-cuda117 do for mmcv, lightning and cupy.
    is_variant = name.startswith(own + "-") and name[len(own) + 1 :].startswith(_VARIANTS)
    return is_variant or name in (usual, own, *_list_providers(module))


@cache
def _list_usual_names(module: str) -> tuple[str, str]:
    return normalize_name(module), parse_name(find_requirement(module) or "")


@cache
def _list_providers(module: str) -> list[str]:
    """List the distributions that hold it, the most downloaded first."""
    start = _read_table().find(f"\n{module} ")
    if start < 0:
        return [normalize_name(module)] if f"\n{module}\n" in _read_table() else []
    return _read_table()[start + 1 :].partition("\n")[0].split()[1:]


@cache
def _read_table() -> str:
    return (catalog.DATA / "modules.txt").read_text("utf-8")


@cache
def _load_corrections() -> _Corrections:
    return catalog.load("modules", _Corrections)
