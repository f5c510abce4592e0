"""Learn what a package's metadata omits: when each release came out, and what it holds."""

import ast
import bisect
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from wslcuda.catalog import python_tags
from wslcuda.solve.joint.uv import Uv
from wslcuda.target.installers import wheel_reading
from wslcuda.target.installers.wheel_reading import File

_MAX_STARS = 6


@dataclass
class Release:
    version: Version
    day: str
    wheels: dict[str, str] = field(default_factory=dict)
    """The URL of each wheel for this system, by its Python and ABI, such as cp310-cp310."""

    def find_wheel(self, python: str | None = None) -> str | None:
        fitting = (
            url
            for tag, url in self.wheels.items()
            if not python or python_tags.is_compatible([tag], python)
        )
        return next(fitting, None)


def fetch(uv: Uv, names: Iterable[str]) -> dict[str, list[Release] | None]:
    """Return each package's final releases, the oldest first; or None if the index has no page."""
    listed = uv.link.call(wheel_reading.list_files, index=uv.index_url, names=sorted(set(names)))
    return {name: None if files is None else _group(files, uv) for name, files in listed.items()}


def _group(files: list[File], uv: Uv) -> list[Release]:
    releases: dict[Version, Release] = {}
    for file in files:
        name, is_wheel = file["name"], file["name"].endswith(".whl")
        if is_wheel and not (name.endswith("-any.whl") or re.search(uv.wheel_platforms, name)):
            continue
        try:
            version = (parse_wheel_filename if is_wheel else parse_sdist_filename)(name)[1]
        except ValueError:
            continue
        release = releases.setdefault(version, Release(version, file["day"]))
        release.day = min(release.day, file["day"])
        if is_wheel:
            pythons, abi = name.split("-")[-3:-1]
            release.wheels |= {f"{python}-{abi}": file["url"] for python in pythons.split(".")}
    return [releases[version] for version in sorted(releases) if not version.is_prerelease]


def select_holding(uv: Uv, wheels: Mapping[str, tuple[str, str]]) -> list[str]:
    """Of packages, each with a wheel's URL and a module, list those whose wheel has the module."""
    found = uv.link.call(wheel_reading.read_modules, wanted=list(map(list, wheels.values())))
    return [name for name, module in zip(wheels, found, strict=True) if module]


def find_nearest_with(
    uv: Uv, releases: list[Release], start: Version, module: str, name: str
) -> tuple[Release, Release | None] | None:
    """Return the release nearest to `start` that has the name, and the one beside it that lacks it.

    A name is in one unbroken run of releases, and `start` is outside it. So this steps away in
    doubling strides, back first, until it lands in the run, and then bisects for the run's end.
    Releases without a wheel are skipped.
    """
    readable = [release for release in releases if release.wheels]
    older = [release for release in reversed(readable) if release.version < start]
    newer = [release for release in readable if release.version > start]

    def has_it(release: Release) -> bool:
        return has_name(uv, str(release.find_wheel()), module, name)

    for side in filter(None, (older, newer)):
        lacking = -1
        for place in sorted({min(2**power - 1, len(side) - 1) for power in range(10)}):
            if has_it(side[place]):
                first = bisect.bisect_left(side, True, lacking + 1, place, key=has_it)
                return side[first], side[first - 1] if first else None
            lacking = place
    return None


def has_name(uv: Uv, url: str, module: str, name: str, stars: int = _MAX_STARS) -> bool:
    """Tell whether a wheel has the module, and in it the name, if one is given."""
    [found] = uv.link.call(wheel_reading.read_modules, wanted=[[url, module]])
    if not (found and name):
        return bool(found)
    if name in found["children"]:
        return True
    bound, starred = _list_names(found["text"] or "")
    package = module if found["children"] else module.rpartition(".")[0]
    places = [package + each if each.startswith(".") else each for each in starred][:stars]
    return name in bound or any(has_name(uv, url, place, name, stars // 2) for place in places)


def _list_names(text: str) -> tuple[set[str], list[str]]:
    """Return the names that a module binds or lists, and the modules that it takes * from.

    A lazy module lists its names as strings. A module that explains a removal has the name as a
    key of a table, or beside a sentence, and that does not count.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            waiting: list[ast.AST] = [ast.parse(text)]
    except (SyntaxError, ValueError, RecursionError):
        return set(), []
    names, starred = set(), []
    for node in waiting:  # It grows meanwhile.
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
            continue
        waiting += ast.iter_child_nodes(node)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*" and node.level < 2:
            starred.append("." * node.level + (node.module or ""))
        elif isinstance(node, ast.List):
            names |= {str(each.value) for each in node.elts if isinstance(each, ast.Constant)}
    return names, starred
