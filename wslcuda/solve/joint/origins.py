"""Hold a solved set to what its files say of each package: its index, and its hashes."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from wslcuda.inputs import locked_lines, specs
from wslcuda.inputs.declared import Line
from wslcuda.solve.joint import uv
from wslcuda.solve.joint.joint_query import JointQuery
from wslcuda.solve.joint.resolving import JointAnswer
from wslcuda.solve.joint.torches import TRITONS
from wslcuda.solve.joint.uv import Clash, build_question
from wslcuda.solve.pins import locked
from wslcuda.target import Problem
from wslcuda.target.base import distributions
from wslcuda.target.base.problem import shorten
from wslcuda.target.envs import extra_packages
from wslcuda.target.envs.venv_state import MATCHED_SET
from wslcuda.target.installers.resolver import Origin, Question


@dataclass(frozen=True)
class Bonds:
    origins: dict[str, str]
    """The index of each package that does not come from PyPI."""
    hashed: dict[str, str]
    """The pin, with its hashes, of each package that has some."""


def require_offered(query: JointQuery) -> None:
    """Where PyPI is shut out, refuse a line that the indexes lack, before PyPI hears its name."""
    lines = [
        line
        for line in query.declared.lines
        if line.is_from_index and line.name not in (*MATCHED_SET, *query.deferred)
    ]
    if query.declared.without_pypi and lines:
        names = [specs.loosen(line).text for line in lines]
        question = _build_question(query, query.request.python or "", names) | {
            "without_pypi": True
        }
        [answer] = query.uv.ask(question)
        if (found := uv.from_conflict(answer["conflict"], lines)).is_absence:
            raise _explain_closed(query, found)


def prefer_hashed_torch(query: JointQuery) -> JointQuery:
    """Take PyPI's torch if that is the hashed one. The index's of that version is another file."""
    declared, request = query.declared, query.request
    lines = [line for line in [*declared.lines, *declared.constraints] if line.name == "torch"]
    hashed = [line for line in lines if line.hashes and line.is_from_index and "+" not in line.text]
    if not hashed or request.torch or request.torch_mirror == "pypi":
        return query
    pins = [f"torch=={specs.find_exact_version(hashed[0])}"]
    for python in ("", "3.11", "3.8"):  # Any that it has a wheel for.
        question = _build_question(query, python, pins) | {"tied": {"torch": ""}}
        if offered := query.uv.locate(question, with_hashes=True).get("torch"):
            break
    if not (offered and _is_among(hashed[0].hashes, offered)):
        return query
    state = query.machine.get_venv_state(query.machine.resolve_in_home(request.venv or "/"))
    has_other = "+" in state.get("packages", {}).get("torch", "")
    return replace(query, request=replace(request, torch_mirror="pypi", upgrade=has_other))


def require_hashed_torch(query: JointQuery, outcome: JointAnswer) -> None:
    """Raise a Clash if the build that this machine needs is not the hashed one."""
    stack = outcome.solution.stack
    if stack.index_url and not query.index:  # Offline, only the install can tell.
        return
    lines = _select_hashed(query, str(stack.python), stack.packages)
    offered = _locate_in_stacks_index(
        query, outcome, {name: stack.packages[name] for name in lines}
    )
    wrong = [line for name, line in lines.items() if not _is_among(line.hashes, offered.get(name))]
    if wrong:
        builds = ", ".join(f"{line.name} {stack.packages[str(line.name)]}" for line in wrong)
        raise Clash(wrong, f"This machine takes {builds}, which has none of those hashes.", by="")


def bind(query: JointQuery, outcome: JointAnswer, versions: Mapping[str, str]) -> Bonds:
    """Return where each package is to come from, or refuse a set that its files rule out."""
    stack, declared = outcome.solution.stack, query.declared
    _require_closed(query, outcome, versions)
    pins = {name: version for name, version in versions.items() if name not in MATCHED_SET}
    lines = _select_hashed(query, str(stack.python), pins | stack.packages)
    _require_all_hashed(query, outcome, set(pins) - set(lines))
    tritons = {name: pins[name] for name in TRITONS & pins.keys() if stack.index_url}
    others = {name: pin for name, pin in pins.items() if name not in tritons}
    hashed = {name: others[name] for name in lines if name in others}
    found = _locate(query, outcome, hashed, with_hashes=True)
    if declared.indexes or declared.users_indexes:
        found = _locate(query, outcome, others, with_hashes=False) | found
    urls = [each.url for each in declared.indexes] + [each.url for each in declared.users_indexes]
    by_url = {url.rstrip("/"): url for url in urls}
    flat = {index.url for index in declared.indexes if index.kind == "flat"}
    origins = {
        name: url
        for name, origin in found.items()
        if (url := by_url.get(origin["index"].rstrip("/"))) and url not in flat
    }
    # A lock may have triton, or what torch needs, from torch's own index.
    for name in sorted(lines.keys() - MATCHED_SET):
        own = {name: pins[name]}
        if name in tritons:
            found |= _locate(query, outcome, own, with_hashes=True)
        if _is_among(lines[name].hashes, found.get(name)):
            continue
        may_be_there = stack.index_url and (
            declared.torch_index or locked_lines.comes_with_torch(name)
        )
        if not may_be_there or (
            query.index
            and not _is_among(
                lines[name].hashes, _locate_in_stacks_index(query, outcome, own).get(name)
            )
        ):
            raise _build_wrong_hash(lines[name], pins[name])
        origins[name] = str(stack.index_url)
    exact = pins | stack.packages
    hashes = {
        name: "".join(f" --hash={each}" for each in line.hashes) for name, line in lines.items()
    }
    return Bonds(origins, {name: f"{name}=={exact[name]}{hashes[name]}" for name in lines})


def require_locked_versions(query: JointQuery, python: str, moved: Mapping[str, str]) -> None:
    """Refuse to move from a locked version that no index has: this is another package, then."""
    pins = [f"{name}=={version}" for name, version in moved.items() if name not in MATCHED_SET]
    if not (pins and query.declared.lock):
        return
    [answer] = query.uv.ask(_build_question(query, python, pins))
    if gone := uv.from_conflict(answer["conflict"], []).missing:
        evidence = [f"No index has {gone}. If another does, name it in the files."]
        message = f"{query.declared.lock.path} names a version that cannot be had"
        raise Problem("lock-expired", message, evidence, "To ignore the lock, add --upgrade.")


def _select_hashed(query: JointQuery, python: str, versions: Mapping[str, str]) -> dict[str, Line]:
    """Return the line whose hashes bind each of these versions. A written one outranks a lock's."""
    declared, system = query.declared, query.machine.system
    lock = declared.lock
    is_for_here = lock and lock.python in (None, python) and lock.arch in (None, system.arch)
    pins = locked.list_pins(declared, query.machine) if is_for_here else []
    written = [line for line in [*declared.constraints, *declared.lines] if not line.is_locked]
    return {
        str(line.name): line
        for line in [*pins, *written]
        if line.name in versions and line.is_from_index and line.hashes
        if _is_for(line, versions[str(line.name)]) and specs.applies(line, python, system)
    }


def _is_for(line: Line, version: str) -> bool:
    with contextlib.suppress(InvalidVersion):
        if line.is_locked:  # To ==, each build of a version is that version.
            return Version(specs.find_exact_version(line) or "") == Version(version)
    return specs.admits(specs.parse(line).specifier, version)


def _is_among(hashes: list[str], offered: Origin | None) -> bool:
    """Tell whether an index may have such a file. The install checks what this cannot."""
    digests = {
        each.removeprefix("sha256:").lower() for each in hashes if each.startswith("sha256:")
    }
    is_unknown = len(digests) < len(set(hashes)) or (offered and not offered["sha256"])
    return bool(is_unknown or (offered and digests & set(offered["sha256"])))


def _build_question(query: JointQuery, python: str, requirements: Iterable[str]) -> Question:
    """Return a question about these packages alone, of any date."""
    version = python if python[:1].isdigit() else query.machine.default_python or "3.12"
    question, lines = (
        build_question(version, query.machine.system, query.declared, None),
        list(requirements),
    )
    names = set(map(distributions.parse_name, lines))
    tied = {name: url for name, url in question["tied"].items() if name in names}
    return question | {"requirements": lines, "with_dependencies": False, "tied": tied}


def _locate(
    query: JointQuery, outcome: JointAnswer, pins: Mapping[str, str], with_hashes: bool
) -> dict[str, Origin]:
    given = {pin.partition("==")[0] for pin in outcome.question["given"]}
    lines = [
        f"{name}=={version}" for name, version in pins.items() if with_hashes or name not in given
    ]
    question = _build_question(query, str(outcome.solution.stack.python), lines)
    found = query.uv.locate(question, with_hashes)
    if lines and not (found or with_hashes):
        raise Problem("resolver-failed", "uv cannot say which index each package comes from")
    return found


def _locate_in_stacks_index(
    query: JointQuery, outcome: JointAnswer, pins: Mapping[str, str]
) -> dict[str, Origin]:
    stack, lines = outcome.solution.stack, [f"{name}=={version}" for name, version in pins.items()]
    question = _build_question(query, str(stack.python), [] if stack.index_url else lines)
    if stack.index_url:
        return query.uv.locate(
            question | {"torch_index": stack.index_url, "from_torch_index": lines}, True
        )
    return query.uv.locate(question | {"tied": dict.fromkeys(pins, "")}, with_hashes=True)


def _find_stacks_own(query: JointQuery, outcome: JointAnswer, lines: list[Line]) -> set[str]:
    """Return what the set would hold without these lines: torch, its tools, and all they need."""
    texts = {extra_packages.strip_hashes(line.text) for line in lines} - {*outcome.solution.extras}
    question, names = outcome.question, {line.name for line in lines}
    [answer] = query.uv.ask(
        question
        | {
            "requirements": [line for line in question["requirements"] if line not in texts],
            "tied": {name: url for name, url in question["tied"].items() if name not in names},
            "preferred": outcome.answer["versions"],
        }
    )
    return set(answer["versions"])


def _require_closed(query: JointQuery, outcome: JointAnswer, versions: Mapping[str, str]) -> None:
    """Where PyPI is shut out, refuse a set that has needed it for more than the stack's own."""
    lines = query.list_lines(outcome.solution.inputs)
    if not (query.declared.without_pypi and lines):
        return
    own = _find_stacks_own(query, outcome, lines) - {line.name for line in lines}
    pins = [f"{name}=={version}" for name, version in versions.items() if name not in own]
    question = _build_question(query, str(outcome.solution.stack.python), pins)
    if conflict := query.uv.ask(question | {"without_pypi": True})[0]["conflict"]:
        raise _explain_closed(query, uv.from_conflict(conflict, lines))


def _explain_closed(query: JointQuery, found: Clash) -> Problem:
    evidence = [*found.list_evidence(), f"{query.declared.without_pypi} shuts PyPI out."]
    hint = "To have PyPI beside that index, name it with --extra-index-url."
    hint = "Put it where --find-links points." if query.declared.no_index else hint
    return Problem("no-solution", "the project's indexes lack a package", evidence, hint)


def _require_all_hashed(query: JointQuery, outcome: JointAnswer, unhashed: set[str]) -> None:
    if not (query.declared.requires_hashes and unhashed):
        return
    lines = [line for line in query.list_lines(outcome.solution.inputs) if not line.is_typed]
    if lacking := sorted(unhashed - _find_stacks_own(query, outcome, lines)):
        evidence = [
            f"{', '.join(shorten(lacking))} would be installed too.",
            f"{query.declared.requires_hashes} asks for hashes.",
        ]
        hint = "uv pip compile --generate-hashes writes a file that has them all."
        raise Problem("no-hash", "a package has no hash", evidence, hint)


def _build_wrong_hash(line: Line, version: str) -> Problem:
    evidence = [f"{line.source} has other hashes for {line.name} {version}."]
    hint = "If it is another index's, name that in the files. Else find out who has replaced it."
    return Problem("wrong-hash", "the index has another file than was hashed", evidence, hint)
