"""Turn an outcome into the stack's fields, the pins to install, and warnings."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from wslcuda.catalog import packages
from wslcuda.inputs import locked_lines, specs
from wslcuda.inputs.declared import Line
from wslcuda.results import Stack
from wslcuda.solve import remembered
from wslcuda.solve.joint import idle, moves, origins, resolving
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.lines import Moves, list_held
from wslcuda.solve.joint.resolving import JointAnswer
from wslcuda.solve.pins import locked
from wslcuda.solve.solver import PackageVersions, Solution
from wslcuda.solve.warning_texts import add_warnings
from wslcuda.target.addons import known, labels
from wslcuda.target.base.problem import shorten
from wslcuda.target.envs import extra_packages, resolution_note
from wslcuda.target.envs.venv_options import ResolutionNote
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers import git_dates
from wslcuda.target.installers.resolver import Answer


def build_solution(query: JointQuery, outcome: JointAnswer, moved: Moves, key: str) -> Solution:
    solution, machine = outcome.solution, query.machine
    named = [
        line
        for line in solution.inputs.declared.lines
        if line.name in outcome.answer["versions"]
        and line.is_from_index
        and not line.module
        and line.name not in MATCHED_SET
    ]
    answer = resolving.raise_floors(query.uv, outcome.question, outcome.answer, named)
    moved_query = replace(query, declared=moved.apply(query.declared), deferred=moved.deferred)
    bonds = origins.bind(
        moved_query, replace(outcome, answer=answer), _select_certain(outcome, answer["versions"])
    )
    answer = _leave_labels_open(query, answer)
    outcome = replace(outcome, answer=answer)
    state = machine.get_venv_state(solution.stack.venv or "")
    installed = state.get("packages", {})
    pins = {
        name: version for name, version in answer["versions"].items() if name not in MATCHED_SET
    }
    files = {name: file["version"] for name, file in solution.constraints.wheel_files.items()}
    staying = {name: version for name, version in installed.items() if name not in MATCHED_SET}
    stack = msgspec.structs.replace(
        solution.stack,
        resolved=dict(sorted((staying | pins | files | solution.stack.packages).items())),
        builds=[
            name
            for name in dict.fromkeys([*answer["builds"], *_list_unsuited_addons(query, outcome)])
            if not resolution_note.meets(installed.get(name, ""), answer["versions"][name])
        ],
        relaxed=moves.list_relaxed(query, outcome, moved),
        as_of=query.as_of,
    )
    pins = _select_certain(outcome, pins)
    versions = locked.find_versions(query.declared, str(stack.python), machine)
    unlocked = {
        name: version
        for name, version in versions.items()
        if name in stack.resolved and not specs.admits("==" + version, stack.resolved[name])
    }
    given_up = {
        name: unlocked[name]
        for name in unlocked
        if name in pins | stack.packages and not locked_lines.comes_with_torch(name)
    }
    origins.require_locked_versions(query, str(stack.python), given_up)
    note: ResolutionNote = {
        "key": key,
        "as_of": query.as_of,
        "relaxed": msgspec.to_builtins(stack.relaxed),
        "left_out": list(moved.left_out),
        "names": sorted(pins),
    }
    if bonds.origins:
        note["origins"] = {name: locked_lines.hash_url(url) for name, url in bonds.origins.items()}
    if held := list_held(query.declared):
        note["held"], note["held_for"] = msgspec.to_builtins(held), idle.hash_files(query.declared)
    if asked := remembered.list_project_settings(query.request, query.declared):
        note["asked"] = asked
    if unlocked:
        note["unlocked"] = unlocked
    if query.declared.overrides:
        note["overridden"] = sorted({str(line.name) for line in query.declared.overrides})
    is_plain = not (query.declared.limits_sources or query.declared.lock or bonds.origins)
    needs_note = query.request.path or query.as_of or moved != Moves() or held or not is_plain
    taken = set(solution.inputs.additions)
    unresolved = [
        line
        for line in solution.inputs.declared.lines
        if line.text in taken
        and not line.is_expanded
        and (not line.is_from_index or line.name in moved.deferred)
    ]
    undated = [*outcome.question.get("undated", []), *answer["undated"]]
    resolution = PackageVersions(
        pins=pins,
        origins=bonds.origins,
        hashed=bonds.hashed,
        constraints=_list_open_constraints(moved_query, pins) if unresolved else [],
        undated=undated,
        unresolved=unresolved,
        note=note if needs_note else None,
        download_bytes=answer["bytes"],
    )
    solution = add_warnings(replace(solution, stack=stack, resolution=resolution), machine)
    warnings = [
        *solution.warnings,
        *_warn_of_date(query, outcome, moved),
        *_warn_of_versions(query, outcome, stack),
        *_warn_of_lock(query, stack, given_up),
        *_warn_of_gaps(outcome, unresolved),
    ]
    return replace(solution, warnings=warnings)


def _select_certain(outcome: JointAnswer, versions: dict[str, str]) -> dict[str, str]:
    """Leave out torch's own libraries where its metadata was not read: it may pin others."""
    return {
        name: version
        for name, version in versions.items()
        if outcome.is_exact or not locked_lines.comes_with_torch(name)
    }


def _leave_labels_open(query: JointQuery, answer: Answer) -> Answer:
    """Have an add-on's label chosen for this torch. Of a project's page, uv takes the highest."""
    lines = [*query.declared.lines, *query.declared.constraints]
    chosen = {line.name for line in lines if "+" in extra_packages.strip_hashes(line.text)}
    labelled = {
        name: labels.strip_label(version)
        for name, version in answer["versions"].items()
        if name in known.ADDONS and "+" in version and name not in chosen
    }
    return answer | {
        "versions": answer["versions"] | labelled,
        "builds": [*answer["builds"], *labelled],
    }


def _list_open_constraints(query: JointQuery, pins: dict[str, str]) -> list[str]:
    """List the files' and the lock's word on the packages that nothing has asked for yet."""
    declared = query.declared
    written = [line for line in declared.constraints if not line.is_locked]
    return [
        line.text
        for line in [*written, *locked.list_pins(declared, query.machine)]
        if line.name not in (*pins, *MATCHED_SET)
        and not locked_lines.comes_with_torch(str(line.name))
    ]


def _warn_of_lock(query: JointQuery, stack: Stack, given_up: dict[str, str]) -> Iterator[str]:
    if not (query.declared.lock and given_up):
        return
    path = query.declared.lock.path
    moves = [f"{name} {version} -> {stack.resolved[name]}" for name, version in given_up.items()]
    undone = " uv sync and uv run would put those back." if path.endswith("uv.lock") else ""
    listed = ", ".join(shorten(moves)).rstrip(".")
    yield f"Not all of {path} can be had with this machine and request: {listed}.{undone}"


def _list_unsuited_addons(query: JointQuery, outcome: JointAnswer) -> list[str]:
    """List the add-ons whose wheel on PyPI is for another CUDA, and will not do."""
    named = () if query.declared.indexes else outcome.unsuited
    return list(filter(known.is_buildable, named))


def _warn_of_date(query: JointQuery, outcome: JointAnswer, moved: Moves) -> Iterator[str]:
    is_found = query.as_of == query.declared.idle_since != query.request.as_of
    if query.as_of and is_found and query.request.verb == "pick":  # A plan has a line for it.
        by = "its commits" if query.declared.is_dated_by_git else "its files' times"
        yield (
            f"By {by}, the project's code was last changed on {query.as_of}, so unpinned packages "
            "are taken as they were then. --as-of none turns that off."
        )
    urls = (line for line in query.declared.lines if git_dates.is_moving(line.text))
    if query.as_of and (moving := [line.name or line.text for line in urls]):
        yield f"These are taken at their last commit up to {query.as_of}: {', '.join(moving)}."
    own = locked_lines.TORCHS_LIBRARIES
    undated = {*outcome.answer["undated"], *query.undated, *moved.undated}
    if newer := [
        name for name in undated if not own.fullmatch(name) and name in outcome.answer["versions"]
    ]:
        yield f"These had to be newer than {query.as_of}: {', '.join(sorted(newer))}."


def _warn_of_versions(query: JointQuery, outcome: JointAnswer, stack: Stack) -> Iterator[str]:
    request, version, venv = query.request, stack.packages["torch"], stack.venv or ""
    if not request.relax:
        yield from (f"{pin.why}, so {pin.name} {pin.got} is taken." for pin in stack.relaxed)
    if not query.declared.indexes:  # Such an index is there to give another build.
        for name, reason in outcome.unsuited.items():
            if name in stack.builds:
                yield f"{reason}, so for torch {version} it comes from another host, or is built."
    choice, constraints = outcome.solution.choice, outcome.solution.constraints
    is_held = (choice and choice.is_kept) or constraints.torch or request.cuda
    installed = query.machine.get_venv_state(venv).get("packages", {})
    followers = set(packages.load_corrections().built_for_pypi_torch) - set(installed)
    for line in query.list_lines(constraints) if is_held else ():
        if line.name in followers & set(stack.resolved) and not specs.has_ceiling(line):
            yield (
                f"{line.name} {stack.resolved[str(line.name)]} is the newest for torch {version}; "
                "one for another torch may be newer."
            )


def _warn_of_gaps(outcome: JointAnswer, unresolved: list[Line]) -> Iterator[str]:
    if unresolved:
        names = ", ".join(
            line.name or line.text.removeprefix("-e ").removeprefix("file://")
            for line in unresolved
        )
        yield (
            "No URL, index or setup.py of a project is touched before you agree, so these, and "
            f"what they need, are not resolved yet: {names}."
        )
    if not outcome.is_exact:
        version = outcome.solution.stack.packages["torch"]
        yield f"The metadata of torch {version} was not read, so its CUDA libraries are not listed."
