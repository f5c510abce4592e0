"""Give a solution prebuilt add-ons, and step back a little where that saves a long build."""

import contextlib
import datetime
from collections.abc import Callable, Iterator
from dataclasses import replace

import msgspec

from wslcuda.catalog import packages
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.results import Stack
from wslcuda.solve import prebuilt
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.uv import Clash
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.addons import known, labels, listing
from wslcuda.target.addons.addon_options import Prebuilt
from wslcuda.target.base.system import parse_version

_LONG_MINUTES = 30
_MOST_AGE = datetime.timedelta(days=366)

Versions = dict[str, str | None]


def list_absent(declared: Declared) -> tuple[str, ...]:
    """List the add-ons that PyPI lacks, unless the project has an index that may have them."""
    named = (str(line.name) for line in declared.lines if line.is_from_index)
    return () if declared.indexes else tuple(n for n in named if not known.get(n).is_on_pypi)


def serve(
    query: JointQuery, solution: Solution, solve: Callable[[JointQuery], Solution]
) -> Solution:
    """Return the solution with its prebuilt wheels. `solve` solves a narrower query."""
    new = _list_new(query, solution)
    warnings = prebuilt.require_supported(new, solution.arch_list, query.request)
    finder = prebuilt.Finder(
        query.request, query.machine, lambda urls: query.uv.link.call(listing.fetch_all, urls=urls)
    )
    search = _Search(query, finder, solve)
    served = search.step_back(solution) or solution
    wanted = _list_wanted(query, served)
    wheels = search.find_wheels(wanted, served.stack)
    for name in wanted.keys() - wheels.keys():
        if wanted[name] is None:
            raise _build_absence(name, served.stack, finder)
    return _add_wheels(query, served, wheels, [*warnings, *finder.warn_of_failures()])


class _Search:
    def __init__(
        self, query: JointQuery, finder: prebuilt.Finder, solve: Callable[[JointQuery], Solution]
    ) -> None:
        self._task, self._finder, self._solve = query, finder, solve

    def find_wheels(self, wanted: Versions, stack: Stack) -> dict[str, Prebuilt]:
        wheels = {
            name: self._finder.find_wheel(name, version, stack)
            if version
            else next(self._list_admitted(name, None, stack), None)
            for name, version in wanted.items()
        }
        return {name: wheel for name, wheel in wheels.items() if wheel}

    def step_back(self, solution: Solution) -> Solution | None:
        """Return one whose slow add-ons are prebuilt, in older versions or for an older torch."""
        slow = self._list_slow(solution)
        for torch in [None, *self._list_older_torches(solution)] if slow else ():
            with contextlib.suppress(Clash, Problem):
                if other := self._try(solution, slow, torch):
                    said = _explain(solution.stack, other.stack, list(slow))
                    return replace(other, warnings=[*other.warnings, said])
        return None

    def _try(self, solution: Solution, slow: Versions, torch: str | None) -> Solution | None:
        source = f"the prebuilt {next(iter(slow))}"
        pins = [Line(f"torch=={torch}.*", source, "torch")] if torch else []
        stack = self._narrow(pins).choose(solution.stack.python).stack if torch else solution.stack
        for name, version in slow.items():
            wheels = list(self._list_admitted(name, version, stack))
            if not wheels:
                return None
            newest = max((labels.strip_label(w["version"]) for w in wheels), key=labels.rank)
            pins += [Line(f"{name}=={newest}", source, name)] if version else []
        other = self._solve(self._narrow(pins))
        return None if self._list_slow(other) else other

    def _narrow(self, pins: list[Line]) -> JointQuery:
        declared = self._task.declared
        constraints = [*declared.constraints, *pins]
        return replace(
            self._task, declared=msgspec.structs.replace(declared, constraints=constraints)
        )

    def _list_slow(self, solution: Solution) -> Versions:
        """List those without a wheel whose build is long, or cannot be."""
        wanted = _list_wanted(self._task, solution)
        wheels = self.find_wheels(wanted, solution.stack)
        may_build = self._task.request.build != "never"
        return {
            name: version
            for name, version in wanted.items()
            if name in known.ADDONS
            and name not in wheels
            and not (may_build and version and _is_quick(known.get(name, version)))
        }

    def _list_admitted(self, name: str, version: str | None, stack: Stack) -> Iterator[Prebuilt]:
        """List the wheels that the user's lines allow, of the major version that uv chose."""
        declared = self._task.declared
        own = [line for line in [*declared.lines, *declared.constraints] if line.name == name]
        for wheel in self._finder.list_wheels(name, version, stack):
            public = labels.strip_label(wheel["version"])
            is_near = not version or (
                parse_version(public)[:1] == parse_version(version)[:1]
                and labels.rank(public) <= labels.rank(version)
            )
            if is_near and all(specs.is_met_by(line, {name: public}) for line in own):
                yield wheel

    def _list_older_torches(self, solution: Solution) -> list[str]:
        """List the minor releases of the year before this one, if nothing holds torch."""
        request, releases = self._task.request, packages.load_releases()
        current = labels.strip_label(solution.stack.packages["torch"])
        is_kept = solution.choice and solution.choice.is_kept
        if is_kept or request.torch or self._task.as_of or current not in releases:
            return []
        earliest = datetime.date.fromisoformat(releases[current].day) - _MOST_AGE
        minors = {
            parse_version(version)[:2]
            for version, release in releases.items()
            if release.day >= earliest.isoformat()
        }
        older = (minor for minor in minors if minor < parse_version(current)[:2])
        return [f"{major}.{minor}" for major, minor in sorted(older, reverse=True)]


def _is_quick(addon: known.Addon) -> bool:
    return addon.is_on_pypi and addon.minutes < _LONG_MINUTES


def _list_new(query: JointQuery, solution: Solution) -> Versions:
    """List the known add-ons that this run brings in, from an index or from a URL."""
    installed = _get_installed(query, solution.stack)
    assert solution.resolution is not None
    named = (line.name or known.find_by_url(line.text) for line in solution.resolution.unresolved)
    new: Versions = {name: None for name in named if name and name not in installed}
    for name, version in solution.resolution.pins.items():
        if labels.strip_label(installed.get(name, "")) != version:
            new[name] = version
    return {name: version for name, version in new.items() if name in known.ADDONS}


def _list_wanted(query: JointQuery, solution: Solution) -> Versions:
    """List what PyPI has no wheel of. One that it lacks altogether has no version yet."""
    assert solution.resolution is not None
    pins, installed = solution.resolution.pins, _get_installed(query, solution.stack)
    absent = [name for name in known.ADDONS if not known.get(name).is_on_pypi]
    absent = [] if any(index.is_waiting for index in query.declared.indexes) else absent
    wanted: Versions = {
        str(line.name): None
        for line in solution.resolution.unresolved
        if line.name in absent and line.is_from_index and not specs.is_met_by(line, installed)
    }
    wanted |= {name: pins[name] for name in solution.stack.builds if name in pins}
    return {
        name: version
        for name, version in wanted.items()
        if name not in query.declared.no_binary and not _is_hashed(name, query.declared)
        # No other host stands in for a project's own index.
        if not (query.declared.without_pypi or name in solution.resolution.origins)
    }


def _is_hashed(name: str, declared: Declared) -> bool:
    return any(line.name == name and " --hash" in line.text for line in declared.lines)


def _get_installed(query: JointQuery, stack: Stack) -> dict[str, str]:
    return query.machine.get_venv_state(stack.venv or "").get("packages", {})


def _add_wheels(
    query: JointQuery, solution: Solution, wheels: dict[str, Prebuilt], warnings: list[str]
) -> Solution:
    assert solution.resolution is not None
    pins = solution.resolution.pins
    builds = [name for name in solution.stack.builds if name not in wheels]
    if query.request.build == "always":
        noted = query.machine.get_venv_state(solution.stack.venv or "").get("addons", {})
        builds += [n for n in pins if known.is_buildable(n) and n not in {*builds, *noted}]
    versions = {name: labels.strip_label(wheel["version"]) for name, wheel in wheels.items()}
    sources = {name: pins[name] for name in builds if name in pins} | versions
    # A lock has the hash of such a one's source archive, whose setup.py would fetch this wheel.
    hashed = {name: pin for name, pin in solution.resolution.hashed.items() if name not in wheels}
    resolved = dict(sorted((solution.stack.resolved | versions).items()))
    return replace(
        solution,
        stack=msgspec.structs.replace(solution.stack, builds=builds, resolved=resolved),
        resolution=msgspec.structs.replace(
            solution.resolution, sources=sources, prebuilt=wheels, hashed=hashed
        ),
        warnings=[*solution.warnings, *warnings],
    )


def _explain(newest: Stack, taken: Stack, names: list[str]) -> str:
    moved = [
        f"{name} {labels.strip_label(taken.resolved[name])} is taken in place of "
        + labels.strip_label(newest.resolved[name])
        for name in ["torch", *names]
        if taken.resolved.get(name) != newest.resolved.get(name)
    ]
    return (
        f"{', and '.join(moved)}, so that {' and '.join(names)} can come prebuilt. "
        "A version that you name is kept, and built for."
    )


def _build_absence(name: str, stack: Stack, finder: prebuilt.Finder) -> Problem:
    return Problem(
        "no-prebuilt-wheel",
        f"PyPI does not have {name}, and no prebuilt wheel fits torch {stack.packages['torch']} "
        f"and Python {stack.python}",
        finder.warn_of_failures(),
        hint=f"To build it from its makers' source, ask for '{prebuilt.format_repository(name)}'.",
    )
