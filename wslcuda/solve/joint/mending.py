"""Find the bounds with which a failed import may work, the likeliest first.

An import fails in a dependency when two packages are of different times, and the older one
declares no ceiling. Where Python names what is missing, the wheels tell which release has it.
Otherwise, or if that package cannot move, the younger of the two goes back to the time of the
older. Last, the older goes forward, which may take --relax.
"""

import contextlib
from collections.abc import Iterator, Mapping

from packaging.version import Version

from wslcuda.catalog import modules
from wslcuda.results import Held
from wslcuda.solve.joint import releases
from wslcuda.solve.joint.releases import Release
from wslcuda.solve.joint.uv import Uv
from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.checks.project_checks import Failure
from wslcuda.target.envs.venv_state import MATCHED_SET


def list_bounds(
    failure: Failure, versions: Mapping[str, str], python: str, uv: Uv
) -> Iterator[Held]:
    provider, lacking = failure["provider"], failure["lacking"]
    through = [name for name in failure["packages"] if name != provider]
    if lacking and not provider:
        yield from _add_missing(failure, lacking[0], versions, uv)
        return
    pair = [*through, provider][-2:] if provider else through[-2:]
    listed = {name: found for name, found in releases.fetch(uv, pair).items() if found}
    have = {name: Version(Version(versions[name]).public) for name in listed if name in versions}
    who = f"{through[-1]} {versions.get(through[-1], '')}" if through else failure["need"]["source"]
    by_time = list(_align(have, listed, python, failure["error"])) if len(have) == 2 else []
    # Another torch is a large download, and the GPU has its say in that.
    yield from by_time[:1] if provider in MATCHED_SET else []
    if lacking and provider in have:
        with contextlib.suppress(Problem):
            yield from _find_by_name(provider, have[provider], listed[provider], lacking, who, uv)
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
    failure: Failure, module: str, versions: Mapping[str, str], uv: Uv
) -> Iterator[Held]:
    """Yield the package of a module that another one imports, and does not declare."""
    name = modules.find_requirement(modules.shorten(module))
    if not name or "@" in name:
        return
    listed = [each for each in releases.fetch(uv, [name])[name] or [] if each.wheels]
    who = failure["packages"][-1] if failure["packages"] else failure["need"]["source"]
    why = f"{who} imports {module}, and does not declare it"
    if listed and name in versions:  # As setuptools, which has dropped pkg_resources.
        yield from _find_by_name(name, Version(versions[name]), listed, [module, ""], who, uv)
    elif name in known.ADDONS:
        yield Held(name, "", why)
    elif listed and releases.has_name(uv, str(listed[-1].find_wheel()), module, ""):
        yield Held(name, f">={listed[0].version}", why)  # No older release has a wheel.


def _find_by_name(
    name: str, have: Version, listed: list[Release], lacking: list[str], who: str, uv: Uv
) -> Iterator[Held]:
    if found := releases.find_nearest_with(uv, listed, have, *lacking):
        (release, beside), what = found, ".".join(filter(None, lacking))
        if release.version < have:
            gone = beside.version if beside else have
            yield Held(name, f"<{gone}", f"{who} needs {what}, which {name} {gone} no longer has")
        else:
            why = f"{who} needs {what}, which came with {name} {release.version}"
            yield Held(name, _format_series(release.version), why)


def _align(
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
