"""Translate the table [tool.poetry] into pip's requirements."""

import re

from msgspec import Struct

from wslcuda.inputs.package import Package
from wslcuda.target.base import distributions


class _Dependency(Struct, frozen=True):
    version: str = "*"
    extras: list[str] = []
    optional: bool = False
    python: str | None = None
    platform: str | None = None
    markers: str | None = None
    git: str | None = None
    rev: str | None = None
    tag: str | None = None
    branch: str | None = None
    subdirectory: str | None = None
    url: str | None = None
    path: str | None = None
    develop: bool = False


_Dependencies = dict[str, str | _Dependency | list[_Dependency]]


class _Group(Struct, frozen=True):
    dependencies: _Dependencies = {}


class _Source(Struct, frozen=True):
    url: str | None = None


class PoetryTable(Struct, frozen=True, rename="kebab"):
    name: str | None = None
    dependencies: _Dependencies = {}
    dev_dependencies: _Dependencies = {}
    group: dict[str, _Group] = {}
    extras: dict[str, list[str]] = {}
    source: list[_Source] = []
    package_mode: bool = True


def add_table(package: Package, table: PoetryTable) -> Package:
    """Fill in what [project] leaves open. Its dependencies outrank Poetry's, as in Poetry."""
    wanted = dict(table.dependencies)
    python = wanted.pop("python", None)
    extras = {name: _translate(group.dependencies) for name, group in table.group.items()}
    if table.dev_dependencies:
        extras.setdefault("dev", []).extend(_translate(table.dev_dependencies))
    for extra, members in table.extras.items():
        names = set(map(distributions.normalize_name, members))
        chosen = {key: wanted[key] for key in wanted if distributions.normalize_name(key) in names}
        extras.setdefault(extra, []).extend(_translate(chosen, with_optional=True))
    return Package(
        package.name or table.name,
        package.requires or _translate(wanted),
        extras | package.extras,
        package.python or (translate_version(python) if isinstance(python, str) else None),
        package.is_built and table.package_mode,
    )


def translate_version(constraint: str) -> str:
    """Spell ^1.2, ~1.2 and a bare 1.2 for pip. Of `a || b`, which pip lacks, the last is taken."""
    parts = []
    for operator, version in re.findall(r"([\^~<>=!]*) *(\d[\w.*+!]*)", constraint.split("|")[-1]):
        numbers = [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        if operator not in ("^", "~"):
            parts.append(("==" if operator in ("", "=") else operator) + version)
            continue
        first_nonzero = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
        place = first_nonzero if operator == "^" else min(1, len(numbers) - 1)
        limit = ".".join(map(str, [*numbers[:place], numbers[place] + 1]))
        parts += [">=" + version.removesuffix(".*").partition("+")[0], "<" + limit]
    return ",".join(parts)


def format_url(git: str | None, revision: str | None, subdirectory: str | None) -> str | None:
    if not git:
        return None
    url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", git).removeprefix("git+")
    folder = f"#subdirectory={subdirectory}" if subdirectory else ""
    return f"git+{url}{'@' + revision if revision else ''}{folder}"


def _translate(dependencies: _Dependencies, with_optional: bool = False) -> list[str]:
    lines = []
    for name, given in dependencies.items():
        one = _Dependency(given) if isinstance(given, str) else given
        options = one if isinstance(one, list) else [one]
        lines += [
            _format(name, option) for option in options if with_optional or not option.optional
        ]
    return lines


def _format(name: str, dependency: _Dependency) -> str:
    if dependency.path:
        return f"{'-e ' if dependency.develop else ''}./{dependency.path}"
    revision = dependency.rev or dependency.tag or dependency.branch
    url = format_url(dependency.git, revision, dependency.subdirectory) or dependency.url
    pythons = re.findall(r"([<>=!~]+)([^,]+)", translate_version(dependency.python or ""))
    markers = [
        f"python{'_full' if version.count('.') > 1 else ''}_version {operator} '{version}'"
        for operator, version in pythons
    ]
    if dependency.platform:
        markers.append(f"sys_platform == '{dependency.platform}'")
    if dependency.markers:
        markers.append(f"({dependency.markers})")
    line = name + (f"[{','.join(dependency.extras)}]" if dependency.extras else "")
    line += f" @ {url}" if url else translate_version(dependency.version)
    return f"{line} ; {' and '.join(markers)}" if markers else line
