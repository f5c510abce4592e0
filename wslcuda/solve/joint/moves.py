"""Find the fewest changes with which a project's lines can be solved."""

from collections.abc import Iterable
from dataclasses import replace

from wslcuda.catalog import packages, torch
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line
from wslcuda.results import Relaxed
from wslcuda.solve import pythons
from wslcuda.solve.joint import addons, consent, origins, resolving
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.lines import Moves
from wslcuda.solve.joint.resolving import JointAnswer
from wslcuda.solve.joint.uv import Clash
from wslcuda.solve.pins import locked
from wslcuda.target.addons import known
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs.venv_state import MATCHED_SET

_MAX_UNDATED = 8
Solved = tuple[JointAnswer, Moves]


def list_first(query: JointQuery) -> Moves:
    """Return the moves that are known before uv is asked."""
    deferred = (*addons.list_absent(query.declared), *consent.list_unasked(query.declared))
    return Moves(locked.find_relaxed(query.declared), query.unconfirmed, deferred)


def solve(query: JointQuery, moves: Moves) -> Solved:
    """Solve, with the moves that need no --relax because nothing else could be meant."""
    is_torch_lifted = moves.relaxed.keys() & set(MATCHED_SET)
    followers = packages.load_corrections().built_for_pypi_torch
    moved = replace(
        query,
        declared=moves.apply(query.declared),
        deferred=moves.deferred,
        undated=(*query.undated, *moves.undated, *(followers if is_torch_lifted else ())),
        near=_find_pinned_torch(query.declared) if is_torch_lifted else query.near,
    )
    origins.require_offered(moved)
    moved = origins.prefer_hashed_torch(moved)
    try:
        outcome = resolving.solve(
            moved, is_final=lambda found: _correct(found, query, moves) != moves
        )
        origins.require_hashed_torch(moved, outcome)
        _require_suited(moved, outcome)
        return outcome, moves
    except Clash as found:
        corrected = _correct(found, query, moves)
        corrected = _free_from_date(found, moved, moves) if corrected == moves else corrected
        corrected = _give_up_inferred(found, moves) if corrected == moves else corrected
        if corrected == moves:
            raise
    return solve(query, corrected)


def _require_suited(query: JointQuery, outcome: JointAnswer) -> None:
    """Raise a Clash for a package that could not use the GPU beside this torch."""
    stack = outcome.solution.stack
    noted = query.machine.get_venv_state(stack.venv or "").get("addons", {})
    reasons = outcome.unsuited
    names = [name for name in reasons if not known.is_buildable(name) and name not in noted]
    if names and not query.declared.indexes:  # Such an index is there to give another build.
        lines = [line for line in query.declared.lines if line.name in (*names, *MATCHED_SET)]
        why = f"{reasons[names[0]]}, so beside torch {stack.packages['torch']} it has no GPU."
        raise Clash([line for line in lines if line.is_from_index], why, by="")


def relax(query: JointQuery, moves: Moves) -> Solved:
    """Lift the pins of each clash until none is left, and then put back all that can stay."""
    while True:
        try:
            outcome, moves = _solve_with_wheels(query, moves)
            break
        except Clash as found:
            pinned = [line for line in found.lines if line.name and specs.parse(line).specifier]
            more = moves.relax(_explain(pinned, found))
            if more == moves:
                raise
            moves = more
    # Either the project's Python stays, or it is the one pin that moves for many.
    others = sorted(set(moves.relaxed) - {"python"}, key=lambda name: (name in MATCHED_SET, name))
    orders = [["python", *others], [*others, "python"]] if "python" in moves.relaxed else [others]
    results = [_restore_each(query, (outcome, moves), order) for order in orders]
    return min(results, key=lambda solved: len(solved[1].relaxed))


def list_relaxed(query: JointQuery, outcome: JointAnswer, moves: Moves) -> list[Relaxed]:
    """List the lifted pins that the outcome misses."""
    stack, declared, system = outcome.solution.stack, query.declared, query.machine.system
    versions = outcome.answer["versions"] | stack.packages | {"python": str(stack.python)}
    relaxed = {}
    for line in [*declared.lines, *declared.constraints, *declared.pythons]:
        name = line.name or ""
        if (
            line.is_from_index
            and not (line.is_locked or line.is_held)
            and name in moves.relaxed
            and specs.applies(line, versions["python"], system)
        ):
            wanted, got = str(specs.parse(line).specifier), versions.get(name, "any")
            if wanted and (name == "python" or line.hashes or not specs.admits(wanted, got)):
                relaxed[name] = Relaxed(name, wanted, got, f"{line.source}: {moves.relaxed[name]}")
    return list(relaxed.values())


def _restore_each(query: JointQuery, solved: Solved, names: Iterable[str]) -> Solved:
    for name in names:
        try:
            attempt = _solve_with_wheels(query, solved[1].restore(name))
        except Clash:
            continue
        solved = attempt
    return solved


def _solve_with_wheels(query: JointQuery, moves: Moves) -> Solved:
    """Solve, and count a pin as a clash if it has wheels, but only for other Pythons."""
    outcome, moves = solve(query, moves)
    builds = set(outcome.answer["builds"]) - {*moves.relaxed, *query.declared.no_binary}
    lines = [
        line for line in query.declared.lines if line.name in builds and specs.has_ceiling(line)
    ]
    versions = pythons.list_obtainable(query.request, query.machine, None)
    stale = [
        line
        for line in lines
        if any(
            answer["versions"] and not answer["builds"]
            for answer in query.ask_about_wheels([line], versions)
        )
    ]
    if stale:
        raise Clash([*stale, *query.declared.pythons], "it has no wheel for a matching Python")
    return outcome, moves


def _explain(lines: list[Line], found: Clash) -> dict[str, str]:
    reasons = {}
    for line in lines:
        others = dict.fromkeys(str(other.name) for other in lines if other.name != line.name)
        if found.problem:
            why = found.problem.message
        elif found.is_about_python:
            why = "it does not go with the Python that the rest needs"
        elif found.is_absence:
            why = "PyPI has no such version"
        elif found.mentions("torch"):
            why = "it does not go with a torch that runs here"
        else:
            why = "it does not go with " + (", ".join(others) or "the other packages")
        reasons[str(line.name)] = why
    return reasons


def _correct(found: Clash, query: JointQuery, moves: Moves) -> Moves:
    declared = query.declared
    lines = [
        line
        for line in found.lines
        if line.name and line.name not in (*MATCHED_SET, "python") and not line.is_locked
    ]
    names = tuple(
        str(line.name) for line in lines if line.name not in (*moves.deferred, *moves.left_out)
    )
    if (
        len(lines) == 1
        and lines[0].conda
        and (found.is_absence or (declared.pythons and found.lacks_wheels))
    ):
        return replace(moves, left_out=moves.left_out + names)
    for patch in packages.load_corrections().first_patches:
        if found.mentions(f"{patch.name}=={patch.version} depends on torch") and any(
            line.conda and line.name == patch.name for line in found.lines
        ):
            return moves.relax({patch.name: f"PyPI has conda's build as {patch.in_place_of}"})
    is_torchs = declared.torch_index and any("+cu" in line.text for line in lines)
    is_unasked = any(index.is_waiting for index in declared.indexes)
    is_hosted = not declared.without_pypi and any(not known.get(name).is_on_pypi for name in names)
    if found.is_absence and (is_unasked or is_torchs or is_hosted):
        return replace(moves, deferred=moves.deferred + names)
    for cap in torch.list_caps("0", query.machine.system.platform):
        name, _, limit = cap.partition("<")
        is_above = any(
            line.name == name and not line.is_typed and _find_floor(line) >= parse_version(limit)
            for line in lines
        )
        if is_above and found.mentions(cap) and found.mentions("torch"):
            return moves.relax({name: f"it would break this torch, which needs {cap}"})
    return moves


def _free_from_date(found: Clash, query: JointQuery, moves: Moves) -> Moves:
    """Free one package of the clash whose version only the date has fixed, the named ones first."""
    if not query.as_of or found.problem or len(moves.undated) >= _MAX_UNDATED:
        return moves
    lines = [line for line in query.declared.lines if line.name]
    pinned = {line.name for line in lines if specs.find_exact_version(line)}
    names = [*(str(line.name) for line in found.lines), *found.packages]
    free = (name for name in names if name not in {*pinned, *query.undated, *MATCHED_SET, "python"})
    # A clash among pins is not the date's doing.
    is_of_pins = (
        all(line.name in {*pinned, "python"} for line in found.lines) and not found.is_about_date
    )
    return replace(moves, undated=moves.undated + (() if is_of_pins else tuple(free)[:1]))


def _give_up_inferred(found: Clash, moves: Moves) -> Moves:
    """A command's pin gives way to the rest, and a package that cannot be had is left out."""
    lines = [line for line in found.lines if line.is_inferred and line.name not in MATCHED_SET]
    if pinned := [line for line in lines if specs.parse(line).specifier]:
        return moves.relax(_explain(pinned, found))
    lacking = (line for line in lines if line.module or found.is_absence)
    return replace(moves, left_out=moves.left_out + tuple(str(line.name) for line in lacking)[:1])


def _find_floor(line: Line) -> tuple[int, ...]:
    parts = specs.parse(line).specifier
    floors = (part.version for part in parts if part.operator in ("==", "===", "~=", ">=", ">"))
    return max(map(parse_version, floors), default=())


def _find_pinned_torch(declared: Declared) -> str | None:
    lines = (line for line in declared.lines if line.name == "torch" and line.is_from_index)
    versions = [
        torch.strip_variant(part.version) for line in lines for part in specs.parse(line).specifier
    ]
    return max(versions, key=parse_version, default=None)
