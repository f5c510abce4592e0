"""Spell "this range or that" for pip, which has no word for it."""

from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_LOWEST, _HIGHEST = Version("0"), Version("9999!0")
_MOST_EXCLUDED = 60


class _Range(NamedTuple):
    start: Version
    end: Version
    """The first version beyond it, unless `has_end`."""
    has_end: bool
    text: str


def join(alternatives: list[str]) -> str:
    """Return one specifier that admits nothing but what one of the alternatives admits.

    It spans them all, and excludes each series in between: `<3.8` or `>=3.10` is
    `!=3.8.*,!=3.9.*`. A gap that no list of series fills, as from 1.3 to 2.0, cannot be spelled.
    The alternatives below such a gap are given up, since a resolver looks at the newest first.
    """
    ranges = sorted(map(_measure, alternatives))
    taken, excluded = [ranges.pop()], list[str]()
    while ranges and (gap := _list_gap(ranges[-1], taken[-1])) is not None:
        taken.append(ranges.pop())
        excluded += gap
    if len(taken) == 1:
        return taken[0].text
    own = [part for each in taken for part in SpecifierSet(each.text)]
    excluded += [str(part) for part in own if part.operator == "!="]
    first, last = taken[-1], max(taken, key=lambda each: (each.end, each.has_end))
    is_open = any(str(part) == f">{first.start}" for part in SpecifierSet(first.text))
    lower = [f"{'>' if is_open else '>='}{first.start}"] if first.start != _LOWEST else []
    upper = [f"{'<=' if last.has_end else '<'}{last.end}"] if last.end != _HIGHEST else []
    return ",".join([*lower, *upper, *sorted(set(excluded))])


def _measure(text: str) -> _Range:
    start, end = _LOWEST, (_HIGHEST, False)
    for part in SpecifierSet(text):
        version = Version(part.version.removesuffix(".*"))
        if part.operator in (">", ">=", "==", "~="):
            start = max(start, version)
        if part.operator == "~=" or (part.operator == "==" and part.version.endswith("*")):
            series = version.release[: -1 if part.operator == "~=" else None]
            end = min(end, (_spell((*series[:-1], series[-1] + 1)), False))
        elif part.operator in ("<", "<=", "=="):
            end = min(end, (version, part.operator != "<"))
    return _Range(start, *end, text)


def _list_gap(lower: _Range, upper: _Range) -> list[str] | None:
    """List the exclusions for all that lies between two ranges, or None if there are none such."""
    is_open = any(str(part) == f">{upper.start}" for part in SpecifierSet(upper.text))
    edge = [f"!={upper.start}"] if is_open and lower.end <= upper.start else []
    if lower.end >= upper.start:
        return edge
    width = max(len(_trim(lower.end)), len(_trim(upper.start)))
    first, beyond = ((*_trim(each), *[0] * width)[:width] for each in (lower.end, upper.start))
    gap, is_plain = [], lower.end == _spell(first) and upper.start == _spell(beyond)
    # Whole series of each depth: from 8 to 9.1, they are 8.* and 9.0.*.
    for depth in range(width):
        if first[depth] != beyond[depth] and any(first[depth + 1 :]):
            return None
        gap += [(*beyond[:depth], number) for number in range(first[depth], beyond[depth])]
        first = first if first[depth] == beyond[depth] else (*beyond[: depth + 1], *[0] * width)
    if not is_plain or len(gap) > _MOST_EXCLUDED:
        return None
    return [*edge, *(f"!={'.'.join(map(str, series))}.*" for series in gap)]


def _trim(version: Version) -> tuple[int, ...]:
    release = version.release
    while len(release) > 1 and not release[-1]:
        release = release[:-1]
    return release


def _spell(release: tuple[int, ...]) -> Version:
    return Version(".".join(map(str, release)))
