"""Tell that an environment has what is asked for already, with no resolver and no network."""

from dataclasses import replace

import msgspec

from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared
from wslcuda.machine.model import Machine
from wslcuda.results import Held, Relaxed
from wslcuda.settings.request import Request
from wslcuda.solve import remembered, solver
from wslcuda.solve.joint.lines import Moves, hold
from wslcuda.solve.pins import locked
from wslcuda.solve.pins.gather import gather_constraints
from wslcuda.solve.solver import PackageVersions, Solution
from wslcuda.solve.warning_texts import add_warnings
from wslcuda.target import Problem
from wslcuda.target.base import files
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.states import VenvState
from wslcuda.target.envs.venv_options import ResolutionNote


def hash_declared(declared: Declared) -> str:
    """Hash what the files ask for. A comment, or a line that has moved, changes nothing."""
    lines = [declared.lines, declared.constraints, declared.pythons]
    asked: list[object] = [
        [sorted(line.text for line in kind) for kind in lines],
        [index.url for index in declared.indexes],
        {},  # A lock is no part of it, and is compared with what is installed.
        declared.no_binary,
    ]
    if declared.limits_sources or declared.config_settings:
        asked += [
            [index.kind for index in declared.indexes],
            sorted(f"{line.name} {line.index}" for line in declared.lines if line.index),
            [line.text for line in declared.overrides],
            [bool(declared.no_index), bool(declared.requires_hashes), declared.exclude_newer],
            [declared.only_binary, declared.config_settings],
        ]
    return files.hash_bytes(msgspec.json.encode(asked))[:16]


def list_held(note: ResolutionNote) -> list[Held]:
    return msgspec.convert(note.get("held", []), list[Held])


def hash_files(declared: Declared) -> str:
    lines = [line for line in declared.lines if not (line.is_typed or line.is_held)]
    return hash_declared(msgspec.structs.replace(declared, lines=lines, indexes=[]))


def list_kept_bounds(note: ResolutionNote, declared: Declared) -> list[Held]:
    """A bound holds until the files change, or a --with names its package."""
    typed = {line.name for line in declared.lines if line.is_typed}
    if note["key"] == hash_declared(declared):
        return list_held(note)
    is_kept = note.get("held_for") == hash_files(declared)
    return [bound for bound in list_held(note) if is_kept and bound.name not in typed]


def find_solution(request: Request, machine: Machine, declared: Declared) -> Solution | None:
    if request.upgrade or request.held or request.verb != "up":
        return None
    key = hash_declared(declared)
    notes = (state.get("resolution") for state in machine.facts["environments"])
    for note in [*(note for note in notes if note and note["key"] == key), None]:
        is_dated_alike = request.as_of in (None, (note and note["as_of"]) or "none")
        if (
            is_dated_alike
            and (note or not (request.path or declared.limits_sources or declared.lock))
            and (found := _check(request, machine, declared, note))
        ):
            return found
    return None


def _check(
    request: Request, machine: Machine, declared: Declared, note: ResolutionNote | None
) -> Solution | None:
    relaxed = msgspec.convert(note["relaxed"] if note else [], list[Relaxed])
    moves = Moves({pin.name: pin.why for pin in relaxed}, tuple(note["left_out"] if note else ()))
    declared = hold(declared, list_held(note) if note else [])
    try:
        constraints = gather_constraints(request, machine, False, moves.apply(declared))
        solution = solver.choose_stack(request, constraints, machine, None)
    except Problem:
        return None
    stack = solution.stack
    state = machine.get_venv_state(stack.venv or "")
    installed = state.get("packages", {})
    if not (
        solution.choice
        and solution.choice.is_kept
        and stack.packages.items() <= installed.items()
        and not (request.build == "always" and _has_published_addons(state))
        and _is_as_locked(declared, state, machine)
        and not _needs_sources(state)
        and (
            not note or note.get("asked", {}) == remembered.list_project_settings(request, declared)
        )
        and not extra_packages.list_unmet_specs(state, constraints.additions)
        and (not note or (note == state.get("resolution") and set(note["names"]) <= set(installed)))
        and all(
            specs.is_met_by(line, installed)
            for line in constraints.declared.constraints
            if line.name in installed
        )
    ):
        return None
    stack = msgspec.structs.replace(
        stack,
        resolved=dict(sorted(installed.items())),
        relaxed=relaxed,
        as_of=note["as_of"] if note else None,
    )
    return add_warnings(
        replace(solution, stack=stack, resolution=PackageVersions(note=note)), machine
    )


def _is_as_locked(declared: Declared, state: VenvState, machine: Machine) -> bool:
    installed = state.get("packages", {})
    excused = state["resolution"].get("unlocked", {}) if "resolution" in state else {}
    return all(
        excused.get(name) == version or specs.admits("==" + version, installed[name])
        for name, version in locked.find_versions(declared, state["python"], machine).items()
        if name in installed
    )


def _needs_sources(state: VenvState) -> bool:
    """Tell whether a package may be installed again, which takes its index and its hashes."""
    damage, note = state.get("damage"), state.get("resolution")
    return bool(damage and (damage["broken"] or (damage["edited"] and note and "origins" in note)))


def _has_published_addons(state: VenvState) -> bool:
    from wslcuda.target.addons import known

    return any(map(known.is_buildable, state.get("packages", {}).keys() - state.get("addons", {})))
