"""Find the bounds with which a failed import may work, the likeliest first.

An import fails in a dependency when two packages are of different times, and the older one
declares no ceiling. Where Python names what is missing, the wheels tell which release has it.
Otherwise, or if that package cannot move, the younger of the two goes back to the time of the
older. Last, the older goes forward, which may take --relax.
"""

import contextlib
from collections.abc import Iterator, Mapping

from packaging.version import Version

from wslcuda.catalog import modules, packages
from wslcuda.inputs import specs
from wslcuda.results import Held
from wslcuda.solve.joint import interfaces
from wslcuda.solve.joint.interfaces import Name
from wslcuda.solve.joint.releases import PackageIndex, Release
from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.checks.project_checks import Failure
from wslcuda.target.envs.venv_state import MATCHED_SET


def list_bounds(
    failure: Failure, versions: Mapping[str, str], python: str, index: PackageIndex
) -> Iterator[Held]:
    provider, lacking = failure["provider"], failure["lacking"]
    through = [name for name in failure["packages"] if name != provider]
    if lacking and not provider:
        yield from _add_missing(failure, lacking[0], versions, index)
        return
    pair = [*through, provider][-2:] if provider else through[-2:]
    listed = {name: found for name, found in index.list_releases(pair).items() if found}
    have = {name: Version(Version(versions[name]).public) for name in listed if name in versions}
    who = f"{through[-1]} {versions.get(through[-1], '')}" if through else failure["need"]["source"]
    by_time = list(align(have, listed, python, failure["error"])) if len(have) == 2 else []
    # Another torch is a large download, and the GPU has its say in that.
    yield from by_time[:1] if provider in MATCHED_SET else []
    if lacking and provider in have:
        yield from filter(None, [find_bound(index, provider, have[provider], Name(*lacking), who)])
    yield from by_time
    if len(have) == 1 and not (lacking or failure["error"].startswith(("OSError", "ImportError"))):
        yield from _step_forward(*next(iter(have.items())), listed, failure["error"])


def _step_forward(
    name: str, have: Version, listed: Mapping[str, list[Release]], error: str
) -> Iterator[Held]:
    """Yield the next release of a package that fails by itself, as on a Python of a later time."""
    for release in [each for each in listed[name] if each.version > have][:1]:
        why = f"{name} {have} does not import ({error[:120]})"
        yield Held(name, _format_series(release.version), why)


def _add_missing(
    failure: Failure, module: str, versions: Mapping[str, str], index: PackageIndex
) -> Iterator[Held]:
    """Yield the package of a module that another one imports, and does not declare."""
    name = modules.find_requirement(modules.shorten(module))
    if not name or "@" in name:
        return
    listed = [each for each in index.list_releases([name])[name] or [] if each.wheels]
    who = failure["packages"][-1] if failure["packages"] else failure["need"]["source"]
    why = f"{who} imports {module}, and does not declare it"
    if listed and name in versions:  # As setuptools, which has dropped pkg_resources.
        have = Version(versions[name])
        yield from filter(None, [find_bound(index, name, have, Name(module), who)])
    elif name in known.ADDONS:
        yield Held(name, "", why)
    elif listed and interfaces.has(index, listed[-1].url, Name(module)):
        yield Held(name, f">={listed[0].version}", why)  # No older release has a wheel.


def find_bound(
    index: PackageIndex | None, name: str, have: Version | None, wanted: Name, who: str
) -> Held | None:
    """Return the versions of a package that have what `who` needs, if any are known to."""
    change = packages.find_change(str(wanted))
    if change and change.name == name and change.is_removal:
        if have and have < Version(change.since):
            return None
        return hold_before(name, change.since, str(wanted), who)
    for row in packages.load_corrections().ceilings:
        if row.imports == str(wanted) and not (have and specs.admits(row.specifier, str(have))):
            return hold_before(name, row.specifier.lstrip("<"), str(wanted), who)
    listed, found = index.list_releases([name])[name] if index else None, None
    with contextlib.suppress(Problem):
        found = (
            interfaces.find_nearest_with(index, listed, have, wanted) if index and listed else None
        )
    if not found:
        return None
    release, beside = found
    if gone := next((each for each in (beside and beside.version, have) if each), None):
        if release.version < gone:
            return hold_before(name, str(gone), str(wanted), who)
        why = f"{who} needs {wanted}, which came with {name} {release.version}"
        is_torchs = name in MATCHED_SET  # The GPU has its say in how far that goes.
        return Held(
            name, f">={release.version}" if is_torchs else _format_series(release.version), why
        )
    return None


def hold_before(name: str, version: str, wanted: str, who: str) -> Held:
    return Held(name, f"<{version}", f"{who} needs {wanted}, which {name} {version} no longer has")


def align(
    have: Mapping[str, Version], listed: Mapping[str, list[Release]], python: str, error: str
) -> Iterator[Held]:
    """Yield the younger package at the older one's time, and then the older at the younger's."""
    days = {
        name: max((each.day for each in listed[name] if each.version <= have[name]), default="")
        for name in have
    }
    older, younger = sorted(days, key=days.__getitem__)
    pair = " and ".join(f"{name} {have[name]}" for name in (older, younger))
    why = f"{pair} do not import together ({error[:120]})"
    usable = [each for each in listed[younger] if each.find_wheel(python)]
    of_then = [each for each in usable if each.day <= days[older]] or usable[:1]
    if days[older] and of_then and of_then[-1].version < have[younger]:
        yield Held(younger, f"<={of_then[-1].version}", why)
    of_now = [each for each in listed[older] if each.day <= days[younger]]
    if days[older] and of_now and of_now[-1].version > have[older]:
        yield Held(older, _format_series(of_now[-1].version), why)


def _format_series(first: Version) -> str:
    """Go forward no further than need be: the newest release may be years younger still."""
    return f">={first},<{first.major}.{first.minor + 1}"
