"""Tell which releases of a package have a module, a name or an argument, by reading their files.

Nothing is installed or run. A module can make up names as it runs, so an answer may be None: the
text does not tell.
"""

import ast
import bisect
import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from packaging.version import Version

from wslcuda.solve.joint.releases import PackageIndex, Release

_MAX_STARS = 12
_MAX_HOPS = 7
_STRIDES_AT_ONCE = 7
_MAKES_NAMES = re.compile(r"(globals|locals|vars)\(\)(\[\w+\] *=|\.update|\))|\bexec\(|__dict__\.")
_MAKES_MODULES = re.compile(r"__getattr__|sys\.modules|setattr\(|__path__|meta_path|lazy|Lazy")
_CHANGES_ITSELF = re.compile(r"sys\.modules(\[|\.get\()__name__|__class__ *=[^=]")
# With so many names in lists, a module's __getattr__ goes by those.
_LAZY_TABLE = 50


_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Name(NamedTuple):
    module: str
    name: str = ""
    """With `argument` or `member`, a function, a class, or a class's method as Class.method."""
    argument: str = ""
    member: str = ""

    def __str__(self) -> str:
        dotted = ".".join(filter(None, [self.module, self.name, self.member]))
        return f"the argument {self.argument} of {dotted}" if self.argument else dotted


class _Contents(NamedTuple):
    bound: set[str]
    listed: set[str]
    """A lazy module lists its names as strings. One that explains a removal has them as keys."""
    stars: list[tuple[int, str]]
    imports: dict[str, tuple[int, str, str]]
    definitions: dict[str, _Definition]


def find_nearest_with(
    index: PackageIndex, releases: list[Release], start: Version | None, wanted: Name
) -> tuple[Release, Release | None] | None:
    """Return the release nearest to `start` that has the name, and the one beside it that lacks it.

    Without a `start`, if the newest release has the name, return the first that had it.
    """
    readable = [release for release in releases if release.url]

    def has_it(release: Release) -> bool:
        return bool(has(index, release.url, wanted))

    if not start and readable and has_it(readable[-1]):
        found = find_first(index, readable[::-1], wanted.module, lambda each: not has_it(each))
        return (found[1], found[0]) if found and found[1] else None
    older = [release for release in reversed(readable) if not start or release.version < start]
    newer = [release for release in readable if start and release.version > start]
    sides = (find_first(index, side, wanted.module, has_it) for side in (older, newer))
    return next(filter(None, sides), None)


def find_first(
    index: PackageIndex, releases: list[Release], module: str, test: Callable[[Release], bool]
) -> tuple[Release, Release | None] | None:
    """Return the first of these that passes the test, and the one before it.

    Those that pass are one unbroken run. So this steps along in doubling strides until it lands in
    the run, or else tries half way between those, and then bisects for the run's start.
    """
    places = sorted({min(2**power - 1, len(releases) - 1) for power in range(11)} - {-1})
    index.read_modules((releases[place].url, module) for place in places[:_STRIDES_AT_ONCE])
    between = [(one + other) // 2 for one, other in itertools.pairwise(places) if other > one + 1]
    for place in [*places, *between]:
        if test(releases[place]):
            failing = max((each for each in places if each < place), default=-1)
            first = bisect.bisect_left(releases, True, failing + 1, place, key=test)
            return releases[first], releases[first - 1] if first else None
    return None


def has(index: PackageIndex, url: str, wanted: Name) -> bool | None:
    """Tell whether a release's file has the name. One with dots is followed through modules."""
    if wanted.argument or wanted.member:
        return _offers(index, url, wanted, _MAX_HOPS)
    [found] = index.read_modules([(url, wanted.module)])
    if not found:
        parent, _, child = wanted.module.rpartition(".")
        [above] = index.read_modules([(url, parent)]) if parent else [None]
        if not above:
            return has(index, url, Name(parent)) if parent else None
        # A package may put a module there as it runs, and a namespace has other wheels.
        text = above["text"] or ""
        is_made = _MAKES_MODULES.search(text) and re.search(rf"\b{child}\b", text)
        return None if is_made or above["text"] is None else False
    name, _, rest = wanted.name.partition(".")
    if name in found["children"]:
        return has(index, url, Name(f"{wanted.module}.{name}", rest)) if rest else True
    return _binds(index, url, wanted.module, name, iter(range(_MAX_STARS))) if name else True


def _binds(
    index: PackageIndex, url: str, module: str, name: str, budget: Iterator[int]
) -> bool | None:
    [found] = index.read_modules([(url, module)])
    if not found:
        return None
    text = f"{found['text'] or ''}\n{found['stub'] or ''}"
    if re.search(rf"(?m)^(?:(?:def|class) {name}\b|{name} *[:=])", text):  # A parse is slower.
        return True
    contents = _parse(text)
    if contents is None:
        return None
    if name in contents.bound or name in contents.listed:
        return True
    is_mentioned = bool(re.search(rf"\b{name}\b", text))
    is_open = _CHANGES_ITSELF.search(text) or _forwards(contents)
    is_unsure = bool(
        found["text"] is None
        or _MAKES_NAMES.search(text)
        or (is_open and len(contents.listed) < _LAZY_TABLE)
        or (is_mentioned and (is_open or re.search(r"__getattr__|setattr\(|\bglobal ", text)))
    )
    is_unsure |= len(contents.stars) > _MAX_STARS
    for level, other in _select_stars(contents, name):
        place = _locate(module, bool(found["children"]), level, other)
        is_allowed = next(budget, None) is not None
        answer = _binds(index, url, place, name, budget) if is_allowed else None
        if answer:
            return True
        is_unsure |= answer is None
    return None if is_unsure else False


def _forwards(contents: _Contents) -> bool:
    """Tell whether a module's __getattr__ may answer for names that it does not spell out."""
    node = contents.definitions.get("__getattr__")
    if not isinstance(node, ast.FunctionDef):
        return "__getattr__" in contents.bound
    harmless = (each for each in ast.walk(node) if isinstance(each, ast.Raise | ast.Compare))
    spared = {id(inner) for each in harmless for inner in ast.walk(each)}
    uses = (
        each for each in ast.walk(node) if isinstance(each, ast.Name) and id(each) not in spared
    )
    return any(each.id in [argument.arg for argument in node.args.args] for each in uses)


def _select_stars(contents: _Contents, name: str) -> list[tuple[int, str]]:
    """Of very many modules, one for each model, take those that the name is named after."""
    plain = name.lower().replace("_", "")
    named = [
        star for star in contents.stars if star[1].rpartition(".")[2].replace("_", "") in plain
    ]
    return contents.stars if len(contents.stars) <= _MAX_STARS else named


def _offers(index: PackageIndex, url: str, wanted: Name, hops: int) -> bool:
    """Tell whether a definition is seen to name that argument or member. **kwargs do not."""
    [found] = index.read_modules([(url, wanted.module)])
    contents = _parse(found["text"]) if found and found["text"] else None
    if not (found and contents and hops):
        return False
    name, dot, method = wanted.name.partition(".")
    if node := contents.definitions.get(name):
        if (wanted.argument or wanted.member) in _list_offered(node, method, bool(wanted.member)):
            return True
        bases = (each.id for each in getattr(node, "bases", ()) if isinstance(each, ast.Name))
        places = [(wanted.module, base) for base in bases if not _overrides(node, wanted, method)]
    else:
        stars = [(*star, name) for star in _select_stars(contents, name)]
        places = [
            (_locate(wanted.module, bool(found["children"]), level, other), original)
            for level, other, original in (
                [contents.imports[name]] if name in contents.imports else stars
            )
        ]
    inner = (wanted._replace(module=module, name=each + dot + method) for module, each in places)
    return any(_offers(index, url, each, hops - 1) for each in inner)


def _overrides(node: _Definition, wanted: Name, method: str) -> bool:
    """Tell whether a class has that method itself, and passes nothing on to its base's."""
    own = (each for each in node.body if getattr(each, "name", "") == (method or "__init__"))
    return not wanted.member and any(
        isinstance(each, ast.FunctionDef) and not each.args.kwarg for each in own
    )


def _list_offered(node: _Definition, method: str, as_members: bool) -> set[str]:
    if not isinstance(node, ast.ClassDef):
        return {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    fields = {ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)}
    functions = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    if not as_members:
        own = functions.get(method or "__init__")
        return _list_offered(own, "", False) if own else fields
    stored = (each for each in ast.walk(node) if isinstance(getattr(each, "ctx", 0), ast.Store))
    return {*fields, *functions, *(each.attr for each in stored if isinstance(each, ast.Attribute))}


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
        if isinstance(node, _Definition):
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
