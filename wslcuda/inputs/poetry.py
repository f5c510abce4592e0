"""Translate the table [tool.poetry] into pip's requirements."""

import re
import shlex

from msgspec import Struct

from wslcuda.inputs import ranges
from wslcuda.inputs.declared import Package
from wslcuda.results import UsageError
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
    file: str | None = None
    source: str | None = None
    develop: bool = False


_Dependencies = dict[str, str | _Dependency | list[_Dependency]]


class _Group(Struct, frozen=True, rename="kebab"):
    dependencies: _Dependencies = {}
    include_groups: list[str] = []


class Source(Struct, frozen=True):
    name: str = ""
    url: str | None = None
    priority: str | None = None
    default: bool = False


class PoetryTable(Struct, frozen=True, rename="kebab"):
    name: str | None = None
    dependencies: _Dependencies = {}
    dev_dependencies: _Dependencies = {}
    group: dict[str, _Group] = {}
    extras: dict[str, list[str]] = {}
    source: list[Source] = []
    package_mode: bool = True


def add_table(package: Package, table: PoetryTable) -> Package:
    """Fill in what [project] leaves open. Its dependencies outrank Poetry's, as in Poetry."""
    wanted = dict(table.dependencies)
    python = wanted.pop("python", None)
    extras = {name: _translate_group(name, table) for name in table.group}
    if table.dev_dependencies:
        extras.setdefault("dev", []).extend(_translate(table.dev_dependencies, table))
    for extra, members in table.extras.items():
        names = set(map(distributions.normalize_name, members))
        chosen = {key: wanted[key] for key in wanted if distributions.normalize_name(key) in names}
        extras.setdefault(extra, []).extend(_translate(chosen, table, with_optional=True))
    # Beside [project], the table still says where each comes from.
    places: _Dependencies = {
        key: given
        for key, given in wanted.items()
        if isinstance(given, _Dependency) and (given.source or given.path or given.git or given.url)
    }
    return Package(
        package.name or table.name,
        [*package.requires, *_translate(places, table)]
        if package.requires
        else _translate(wanted, table),
        extras | package.extras,
        package.python or (translate_version(python) if isinstance(python, str) else None),
        package.is_built and table.package_mode,
    )


def list_indexes(table: PoetryTable) -> list[tuple[str, bool]]:
    """List the sources for every package, each with whether it takes PyPI's place."""
    urls = [source.url for source in table.source if source.url and source.priority != "explicit"]
    has_primary = any(
        each.default or each.priority in ("primary", "default") for each in table.source
    )
    # Poetry asks PyPI beside a primary source only if that is listed too.
    is_closed = has_primary and not any(source.name.lower() == "pypi" for source in table.source)
    return [(url, is_closed and url == urls[-1]) for url in urls]


def translate_version(constraint: str) -> str:
    """Spell ^1.2, ~1.2, a bare 1.2 and `a || b` for pip."""
    alternatives = [_translate_range(part) for part in re.split(r"\|+", constraint)]
    try:
        return ranges.join(alternatives) if alternatives[1:] else alternatives[0]
    except ValueError:
        raise UsageError(f"{constraint[:100]!r} is no range of versions") from None


def _translate_range(constraint: str) -> str:
    parts = []
    for operator, version in re.findall(r"([\^~<>=!]*) *v?(\d[\w.*+!-]*)", constraint):
        numbers = [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        if operator not in ("^", "~"):
            is_prefix = operator in ("", "=", "==", "!=")
            exact = version if is_prefix else version.removesuffix(".*")
            parts.append(("==" if operator in ("", "=") else operator) + exact)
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


def _translate_group(name: str, table: PoetryTable) -> list[str]:
    groups = {distributions.normalize_name(key): group for key, group in table.group.items()}
    waiting, lines = [distributions.normalize_name(name)], []
    for key in waiting:  # It grows meanwhile, and takes each group once.
        if key not in groups:
            raise UsageError(f"the group {name} includes {key}, which is no group")
        lines += _translate(groups[key].dependencies, table)
        waiting += set(map(distributions.normalize_name, groups[key].include_groups)) - {*waiting}
    return lines


def _translate(
    dependencies: _Dependencies, table: PoetryTable, with_optional: bool = False
) -> list[str]:
    lines = []
    for name, given in dependencies.items():
        one = _Dependency(given) if isinstance(given, str) else given
        options = one if isinstance(one, list) else [one]
        lines += [
            _format(name, option) + _format_source(option.source, table)
            for option in options
            if with_optional or not option.optional
        ]
    return lines


def _format_source(name: str | None, table: PoetryTable) -> str:
    urls = {"pypi": None} | {source.name.lower(): source.url for source in table.source}
    if name and name.lower() not in urls:
        raise UsageError(f"a dependency names the source {name}, which [tool.poetry] lacks")
    url = urls[name.lower()] if name else None
    return f" --index-url {shlex.quote(url)}" if url else ""


def _format(name: str, dependency: _Dependency) -> str:
    extras = f"[{','.join(dependency.extras)}]" if dependency.extras else ""
    revision = dependency.rev or dependency.tag or dependency.branch
    url = format_url(dependency.git, revision, dependency.subdirectory) or dependency.url
    if path := dependency.path or dependency.file:
        line = f"{'-e ' if dependency.develop else ''}{format_path(path)}{extras}"
    else:
        line = name + extras + (f" @ {url}" if url else translate_version(dependency.version))
    markers = [_format_pythons(dependency.python)] if dependency.python else []
    if dependency.platform:
        markers.append(f"sys_platform == '{dependency.platform}'")
    if dependency.markers:
        markers.append(f"({dependency.markers})")
    marker = " and ".join(filter(None, markers))
    return f"{line} ; {marker}" if marker else line


def format_path(path: str) -> str:
    return path if re.match(r"[/~]|[A-Za-z]:", path) else "./" + path


def _format_pythons(constraint: str) -> str:
    alternatives = [
        " and ".join(
            f"python{'_full' if version.count('.') > 1 else ''}_version {operator} '{version}'"
            for operator, version in re.findall(r"([<>=!~]+)([^,]+)", _translate_range(part))
        )
        for part in re.split(r"\|+", constraint)
    ]
    if not all(alternatives):
        return ""
    return f"({' or '.join(alternatives)})" if alternatives[1:] else alternatives[0]
