"""Find, before any install, the bounds that a set of versions needs and no metadata declares."""

import contextlib
from collections.abc import Iterator, Mapping

from packaging.version import Version

from wslcuda.catalog import modules, packages, torch
from wslcuda.inputs import specs
from wslcuda.results import Held
from wslcuda.solve.joint import idle, interfaces, mending
from wslcuda.solve.joint.interfaces import Name
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.addons import known


def list_choices(query: JointQuery, solution: Solution) -> list[list[Held]]:
    """List each fault of the solution as the bounds that would mend it, the best first."""
    versions = {name: torch.strip_variant(each) for name, each in solution.stack.resolved.items()}
    found = [
        *list_unbuildable(query, versions),
        *_list_too_early(solution, versions),
        *_list_changed(query, versions),
        *_list_lacking(query, solution, versions),
    ]
    first = {bound.name: bound for bound in reversed(found)}
    return [*_list_bad_pairs(versions), *([bound] for bound in reversed(first.values()))]


def list_unbuildable(query: JointQuery, versions: Mapping[str, str]) -> Iterator[Held]:
    """Yield a bound for each header that a folder's extension includes, and its torch lacks."""
    for header, source in query.declared.dropped_headers.items():
        change = packages.find_change(header)
        if change and specs.admits(f">={change.since}", versions.get(change.name, "")):
            yield mending.hold_before(change.name, change.since, header, source)


def _list_too_early(solution: Solution, versions: Mapping[str, str]) -> Iterator[Held]:
    for name in sorted(versions.keys() & known.ADDONS.keys()):
        if later := known.find_later_version(name, versions[name], solution.arch_list):
            yield Held(name, f">={later}", f"{name} {versions[name]} does not run on this GPU")


def _list_bad_pairs(versions: Mapping[str, str]) -> Iterator[list[Held]]:
    for row in packages.load_corrections().ceilings:
        if (
            specs.admits(row.versions, versions.get(row.name, ""))
            and row.on in versions
            and not specs.admits(row.specifier, versions[row.on])
        ):
            why = f"{row.name} {versions[row.name]} {row.why or 'imports ' + row.imports}"
            later = [Held(row.name, row.mended, why)] if row.mended else []
            yield [Held(row.on, row.specifier, why), *later]


def _list_changed(query: JointQuery, versions: Mapping[str, str]) -> Iterator[Held]:
    """Yield a bound for a use in any branch, in code that is older than the change."""
    for use, source in query.declared.changed_uses.items():
        change = packages.find_change(use)
        if (
            change
            and query.as_of
            and query.as_of < change.day
            and specs.admits(f">={change.since}", versions.get(change.name, ""))
        ):
            what = change.what or "no longer has"
            why = f"{source} uses {use}, which {change.name} {change.since} {what}"
            yield Held(change.name, f"<{change.since}", why)


def _list_lacking(
    query: JointQuery, solution: Solution, versions: Mapping[str, str]
) -> Iterator[Held]:
    """Yield a bound for each name that the code is certain to use, and the chosen wheel lacks."""
    code, resolution = query.declared.code, solution.resolution
    if not (code and resolution) or query.request.bundle or query.request.offline:
        return
    installed = query.machine.get_venv_state(solution.stack.venv or "").get("packages", {})
    key = idle.hash_files(query.declared)
    for twin in query.machine.facts["environments"]:  # Another clone's has these names already.
        if "resolution" in twin and twin["resolution"]["key"] == key:
            installed = twin["packages"] | installed
    # What is installed gets a real import. Another index's package is not PyPI's.
    new = [
        name
        for name, version in solution.stack.resolved.items()
        if installed.get(name) != version and name not in resolution.origins
    ]
    needs = {
        Name(need["module"], need["name"]): need["source"]
        for need in code["needs"]
        if need["name"] or "." in need["module"]
    }
    tops = {modules.shorten(wanted.module) for wanted in needs}
    holders = {top: [name for name in new if modules.holds(name, top)] for top in tops}
    providers = {wanted: holders[modules.shorten(wanted.module)] for wanted in needs}
    sole = {wanted: names[0] for wanted, names in providers.items() if len(names) == 1}
    if not sole:
        return
    index, held = query.uv.pypi, set()
    index.list_releases(sole.values())
    releases = {name: index.find_release(name, versions[name]) for name in set(sole.values())}
    urls = {name: each.url for name, each in releases.items() if each and each.wheels}
    with contextlib.suppress(Problem):  # These are read side by side.
        index.read_modules((urls[name], each.module) for each, name in sole.items() if name in urls)
    for wanted, name in sole.items():
        if name in urls and name not in held:
            change = packages.find_change(str(wanted))
            try:
                if not change and interfaces.has(index, urls[name], wanted) is not False:
                    continue
            except Problem:
                del urls[name]
                continue
            have = Version(versions[name])
            if (not change or change.is_removal) and (
                bound := mending.find_bound(index, name, have, wanted, needs[wanted])
            ):
                held.add(name)
                yield bound
