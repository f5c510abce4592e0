"""Read Python's forms for a name that is not there, and find the versions that have it.

The log gives the name, the package that should have it, and the package whose code has asked.
The releases' own files tell the rest, as they do for `up`. A name that no release has is a typo.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from wslcuda.catalog import modules, packages
from wslcuda.results import Held
from wslcuda.solve.joint import interfaces, mending
from wslcuda.solve.joint.interfaces import Name
from wslcuda.solve.joint.releases import PackageIndex, Release
from wslcuda.target import Problem
from wslcuda.target.base import files
from wslcuda.target.envs.venv_state import MATCHED_SET

if TYPE_CHECKING:
    from wslcuda.diagnosis.log import Log

_FORMS = re.compile(
    r"(?:Error: |^)No [Mm]odule named '?(?P<module>\w+(?:\.\w+)*)(?P<name>)"
    r"|cannot import name '(?P<name1>\w+)' from '(?P<module1>[\w.]+)'(?: \((?P<path>[^)]*)\))?"
    r"|from (?P<module2>\w[\w.]*) import .{0,300}?ImportError: cannot import name "
    r"'(?P<name2>\w+)'(?! from)"
    r"|(?:: |^)module '?(?P<module3>[\w.]+)'? has no attribute '?(?P<name3>\w+)"
    r"|'(?P<module4>np)\.(?P<name4>\w+)' was removed"
    r"|(?:TypeError: |^)(?P<function>[\w.]+)\(\) got an unexpected keyword argument "
    r"'(?P<argument>\w+)'"
    r"|AttributeError: (?:type object )?'(?P<kind>[A-Z]\w+)' (?:object )?has no attribute "
    r"'(?P<member>\w+)'"
)
_FRAME = re.compile(r'File "([^"]+)"|(\S+-packages[/\\]\S+?\.py)\b')
_SITE = re.compile(r"-packages[/\\]+(\w[\w/\\]*?)(?:[/\\]+__init__)?\.py")
# These only pass a call or an import on.
_ON_THE_WAY = re.compile(r"importlib|<frozen|torch.nn.modules.module\.py|deprecat|_validators")
_ALIASES = {"np": "numpy", "pd": "pandas", "gr": "gradio", "pl": "pytorch_lightning"}
_MAX_TRIED = 3


class Lack(NamedTuple):
    wanted: Name
    provider: str | None
    asker: str | None
    """The package whose code has asked, unless that is the user's own."""
    bound: Held | None = None
    other_way: Held | None = None
    """The asker's versions that do without it."""


def read(log: "Log") -> Lack | None:
    """Return the last name that the log misses, or None if no version of anything would help."""
    matches = list(_FORMS.finditer(log.shown))
    if not matches:
        return None
    match = matches[-1]
    said = {key.rstrip("1234"): text for key, text in match.groupdict().items() if text is not None}
    frames = _FRAME.finditer(
        log.shown,
        max(match.start() - 6000, 0),
        match.end("function") if "function" in said else match.start(),
    )
    paths = [path for each in frames if not _ON_THE_WAY.search(path := each[1] or each[2])]
    before = log.shown[max(match.start() - 400, 0) : match.start()]
    if "module" not in said:
        return _read_call(log, said, paths, before)
    wanted = Name(_ALIASES.get(said["module"], said["module"]), said["name"])
    meant = re.match(r"'?\. Did you mean: '(\w+)'", log.shown[match.end() : match.end() + 99])
    is_own_file = re.search(r"\.py$", said.get("path", "")) and "-packages" not in said["path"]
    change = packages.find_change(str(wanted))
    if not change and (is_own_file or (meant and meant[1].lower() == wanted.name.lower())):
        return None
    provider = change.name if change else find_package(log, wanted.module)
    lack = Lack(wanted, provider, _find_asker(log, paths, provider))
    is_whole_package = not wanted.name and wanted.module == modules.shorten(wanted.module)
    return lack if is_whole_package and not change else _add_bounds(log, lack, paths)


def find_package(log: "Log", module: str) -> str | None:
    line = log.surroundings.find_owner(module) or modules.find_requirement(modules.shorten(module))
    return line if line and "@" not in line else None


def _list_modules(paths: list[str]) -> list[str]:
    return [re.sub(r"[/\\]+", ".", match[1]) for match in map(_SITE.search, paths) if match]


def _find_asker(log: "Log", paths: list[str], provider: str | None) -> str | None:
    for path in reversed(paths):
        inner = _list_modules([path])
        if not inner:
            return None
        if (name := find_package(log, inner[0]) or inner[0].partition(".")[0]) != provider:
            return name
    return None


def _add_bounds(log: "Log", lack: Lack, paths: list[str]) -> Lack | None:
    wanted, provider, asker = lack[:3]
    if not provider:
        return None
    have, who = log.find_version(provider), asker or "The code"
    bound = mending.find_bound(None, provider, have, wanted, who)
    index = None if bound else log.index
    bound = bound or mending.find_bound(index, provider, have, wanted, who)
    if not index or (bound and not (provider in MATCHED_SET and bound.specifier[0] == ">")):
        return lack._replace(bound=bound) if bound or asker else None
    with contextlib.suppress(Problem):
        lack = lack._replace(other_way=_find_release_without(log, index, lack, paths))
    bound = bound or next(_align_by_dates(log, index, lack), None)
    return lack._replace(bound=bound) if bound or asker else None


def _find_release_without(
    log: "Log", index: PackageIndex, lack: Lack, paths: list[str]
) -> Held | None:
    """Find the asker's last release whose file does not have the word."""
    word = lack.wanted.argument or str(lack.wanted).rpartition(".")[2]
    own = [each for each in _list_modules(paths) if find_package(log, each) == lack.asker]
    if not (lack.asker and own):
        return None
    have = log.find_version(lack.asker)
    listed = index.list_releases([lack.asker])[lack.asker] or []
    older = [each for each in reversed(listed) if each.url and not (have and each.version > have)]

    def does_without(release: Release) -> bool:
        [found] = index.read_modules([(release.url, own[-1])])
        return not (found and re.search(rf"\b{word}\b", found["text"] or ""))

    _, first = interfaces.find_first(index, older, own[-1], does_without) or (None, None)
    why = f"{lack.asker} uses it from {first and first.version} on"
    return Held(lack.asker, f"<{first.version}", why) if first else None


def _align_by_dates(log: "Log", index: PackageIndex, lack: Lack) -> Iterator[Held]:
    """Go by the days of the two releases, where their files cannot be read."""
    names = list(filter(None, (lack.asker, lack.provider)))
    listed = {name: each for name, each in index.list_releases(names).items() if each}
    have: dict[str, Version] = {
        name: version for name in listed if (version := log.find_version(name))
    }
    if len(have) == 2:
        yield from mending.align(have, listed, log.python or "", f"{lack.wanted} is missing")


def _read_call(log: "Log", said: dict[str, str], paths: list[str], before: str) -> Lack | None:
    """Python names a function or a class without its module, so try the likeliest modules."""
    names = [said.get("kind") or said["function"].removesuffix(".__init__")]
    if said.get("function", "").endswith("__init__"):
        # That may be a base of the class that the code calls, and before 3.10 it is not named.
        names += re.findall(r"\b([A-Z]\w+)\(", before)[-1:]
    for name in dict.fromkeys(names):
        first = name.partition(".")[0]
        if first in ("__init__", "NoneType", "Namespace") or not (index := log.index):
            continue
        homes = (
            _select_holding(log, index, some, first) for some in _list_homes(log, first, paths)
        )
        for module, provider in (pair for some in homes for pair in some[:_MAX_TRIED]):
            wanted = Name(module, name, said.get("argument", ""), said.get("member", ""))
            asker = _find_asker(log, paths, provider)
            if (lack := _add_bounds(log, Lack(wanted, provider, asker), paths)) and lack.bound:
                return lack
    return None


def _list_homes(log: "Log", name: str, paths: list[str]) -> Iterator[list[str]]:
    """Yield the modules that the code itself names, then those of the traceback and the usual."""
    own = paths[-1:] if log.surroundings.venv else []
    code = "\n".join(
        [
            log.shown[-20000:],
            *(
                (files.read_bytes(path) or b"").decode(errors="replace")
                for path in own
                if path.endswith(".py")
            ),
        ]
    )
    imported = re.findall(
        rf"\bfrom (\w[\w.]*) import (?:\([^)]{{0,2000}}?|[\w, ]{{0,200}}?)\b{name}\b", code
    )
    dotted = re.findall(rf"\b([a-z][\w.]*)\.{name}\(", code)
    named = [_ALIASES.get(each, each) for each in [*imported, *dotted]]
    yield named
    inner = _list_modules(paths)[::-1]
    usual = [*inner[:2], *(each.partition(".")[0] for each in inner), *modules.list_often_called()]
    yield [each for each in usual if each not in named]


def _select_holding(
    log: "Log", index: PackageIndex, candidates: list[str], name: str
) -> list[tuple[str, str]]:
    """Return those modules that have the name, each with its package."""
    installed = log.surroundings.versions
    providers = {
        module: package
        for module in candidates
        if (package := find_package(log, module)) and (not installed or package in installed)
    }
    urls: dict[str, str] = {}
    for package, listed in index.list_releases(providers.values()).items():
        have = log.find_version(package)
        fitting = [
            each for each in listed or [] if each.wheels and not (have and each.version > have)
        ]
        urls |= {package: fitting[-1].url} if fitting else {}
    found = []
    with contextlib.suppress(Problem):  # They are read side by side.
        index.read_modules(
            (urls[each], module) for module, each in providers.items() if each in urls
        )
    for module, package in providers.items():
        with contextlib.suppress(Problem):
            if package in urls and interfaces.has(index, urls[package], Name(module, name)):
                found.append((module, package))
    return found
