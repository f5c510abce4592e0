"""Tell which releases of a package have a module, a name or an argument, by reading their files.

Nothing is installed or run. A module can make up names as it runs, so an answer may be None: the
text does not tell.
"""

import ast
import bisect
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from packaging.version import Version

from wslcuda.solve.joint.releases import PackageIndex, Release

_MAX_STARS = 12
_MAX_HOPS = 4
_MAKES_NAMES = re.compile(r"(globals|locals|vars)\(\)(\[\w+\] *=|\.update|\))|\bexec\(|__dict__\.")
_IS_DYNAMIC = re.compile(r"__getattr__|sys\.modules|setattr\(|__path__|meta_path|lazy|Lazy")
# With so many names in lists, a module's __getattr__ goes by those.
_LAZY_TABLE = 50


class Name(NamedTuple):
    module: str
    name: str = ""
    """With `argument`, a function, a class, or a class's method as Class.method."""
    argument: str = ""

    def __str__(self) -> str:
        dotted = ".".join(filter(None, self[:2]))
        return f"the argument {self.argument} of {dotted}" if self.argument else dotted


class _Contents(NamedTuple):
    bound: set[str]
    listed: set[str]
    """A lazy module lists its names as strings. One that explains a removal has them as keys."""
    stars: list[tuple[int, str]]
    imports: dict[str, tuple[int, str, str]]
    definitions: dict[str, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]


def find_nearest_with(
    index: PackageIndex, releases: list[Release], start: Version | None, wanted: Name
) -> tuple[Release, Release | None] | None:
    """Return the release nearest to `start` that has the name, and the one beside it that lacks it.

    A name is in one unbroken run of releases, and `start` is outside it. So this steps away in
    doubling strides, back first, until it lands in the run, and then bisects for the run's end.
    Without a `start`, it begins at the newest release; if that has the name, the run's first one is
    returned.
    """
    readable = [release for release in releases if release.url]

    def has_it(release: Release) -> bool:
        return bool(has(index, release.url, wanted))

    if not start and readable and has_it(readable[-1]):
        first = bisect.bisect_left(readable, True, key=has_it)
        return readable[first], readable[first - 1] if first else None
    older = [release for release in reversed(readable) if not start or release.version < start]
    newer = [release for release in readable if start and release.version > start]
    for side in filter(None, (older, newer)):
        lacking = -1
        for place in sorted({min(2**power - 1, len(side) - 1) for power in range(11)}):
            if has_it(side[place]):
                first = bisect.bisect_left(side, True, lacking + 1, place, key=has_it)
                return side[first], side[first - 1] if first else None
            lacking = place
    return None


def has(index: PackageIndex, url: str, wanted: Name) -> bool | None:
    """Tell whether a release's file has the name. One with dots is followed through modules."""
    if wanted.argument:
        return _takes(index, url, wanted, _MAX_HOPS)
    [found] = index.read_modules([(url, wanted.module)])
    if not found:
        parent, _, child = wanted.module.rpartition(".")
        [above] = index.read_modules([(url, parent)]) if parent else [None]
        if not above:
            return has(index, url, Name(parent)) if parent else None
        # A package may put a module there as it runs, and a namespace has other wheels.
        text = above["text"] or ""
        is_made = _IS_DYNAMIC.search(text) and re.search(rf"\b{child}\b", text)
        return None if is_made or above["text"] is None else False
    name, _, rest = wanted.name.partition(".")
    if name in found["children"]:
        return has(index, url, Name(f"{wanted.module}.{name}", rest)) if rest else True
    return _binds(index, url, wanted.module, name, iter(range(_MAX_STARS))) if name else True


def _binds(
    index: PackageIndex, url: str, module: str, name: str, budget: Iterator[int]
) -> bool | None:
    [found] = index.read_modules([(url, module)])
    text = found["text"] if found else None
    if not found or text is None:
        return None
    if re.search(rf"(?m)^(?:(?:def|class) {name}\b|{name} *[:=])", text):  # A parse is slower.
        return True
    contents = _parse(text)
    if contents is None:
        return None
    if name in contents.bound or name in contents.listed:
        return True
    is_unsure = bool(_MAKES_NAMES.search(text)) or bool(
        _IS_DYNAMIC.search(text)
        and (len(contents.listed) < _LAZY_TABLE or re.search(rf"\b{name}\b", text))
    )
    for level, other in contents.stars:
        place = _locate(module, bool(found["children"]), level, other)
        is_allowed = next(budget, None) is not None
        answer = _binds(index, url, place, name, budget) if is_allowed else None
        if answer:
            return True
        is_unsure |= answer is None
    return None if is_unsure else False


def _takes(index: PackageIndex, url: str, wanted: Name, hops: int) -> bool | None:
    """Tell whether a function or a class names that argument. Its **kwargs prove nothing."""
    [found] = index.read_modules([(url, wanted.module)])
    contents = _parse(found["text"]) if found and found["text"] else None
    if not (found and contents and hops):
        return None
    name, _, method = wanted.name.partition(".")
    if name in contents.imports and name not in contents.definitions:
        level, other, original = contents.imports[name]
        place = _locate(wanted.module, bool(found["children"]), level, other)
        inner = Name(place, ".".join(filter(None, [original, method])), wanted.argument)
        return _takes(index, url, inner, hops - 1)
    if name not in contents.definitions:
        return None
    node = contents.definitions[name]
    parts: list[ast.AST] = [node]
    if isinstance(node, ast.ClassDef):
        parts = [each for each in node.body if getattr(each, "name", "") == (method or "__init__")]
        parts = parts or [each.target for each in node.body if isinstance(each, ast.AnnAssign)]
    signatures = (ast.walk(getattr(part, "args", part)) for part in parts)
    names = {getattr(each, "arg", getattr(each, "id", "")) for some in signatures for each in some}
    return wanted.argument in names if parts else None


def _locate(module: str, is_package: bool, level: int, other: str) -> str:
    """Return the module that an import in `module` means."""
    parts = module.split(".")
    base = parts[: max(len(parts) - level + is_package, 0)] if level else []
    return ".".join(filter(None, [*base, other]))


@lru_cache(maxsize=64)
def _parse(text: str) -> _Contents | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            waiting: list[ast.AST] = [ast.parse(text)]
    except (SyntaxError, ValueError, RecursionError):
        return None
    contents = _Contents(set(), set(), [], {}, {})
    for node in waiting:  # It grows meanwhile.
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            contents.definitions[node.name] = node
            continue
        waiting += ast.iter_child_nodes(node)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            contents.bound.add(node.id)
        elif isinstance(node, ast.alias):
            contents.bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            contents.stars.append((node.level, node.module or ""))
        elif isinstance(node, ast.ImportFrom):
            for each in node.names:
                contents.imports[each.asname or each.name] = (
                    node.level,
                    node.module or "",
                    each.name,
                )
        elif isinstance(node, ast.List):
            constants = (each for each in node.elts if isinstance(each, ast.Constant))
            contents.listed.update(str(each.value) for each in constants)
    contents.bound.update(contents.definitions)
    return contents
