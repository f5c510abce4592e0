"""Hold a solved set to what its files say of each package: its index, and its hashes."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from wslcuda.inputs import holding, specs
from wslcuda.resolve import clash
from wslcuda.resolve.clash import Clash
from wslcuda.resolve.joint import Outcome
from wslcuda.resolve.task import Task
from wslcuda.resolve.torches import TRITONS
from wslcuda.resolve.uv import build_question
from wslcuda.solve.declared import Line
from wslcuda.target import Problem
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


def require_offered(task: Task) -> None:
    """Where PyPI is shut out, refuse a line that the indexes lack, before PyPI hears its name."""
    lines = [
        line
        for line in task.declared.lines
        if line.is_from_index and line.name not in (*MATCHED_SET, *task.deferred)
    ]
    if task.declared.without_pypi and lines:
        names = [specs.loosen(line).text for line in lines]
        question = _build_question(task, task.request.python or "", names) | {"without_pypi": True}
        [answer] = task.uv.ask(question)
        if (found := clash.from_conflict(answer["conflict"], lines)).is_absence:
            raise _explain_closed(task, found)


def prefer_hashed_torch(task: Task) -> Task:
    """Take PyPI's torch if that is the hashed one. The index's of that version is another file."""
    declared, request = task.declared, task.request
    lines = [line for line in [*declared.lines, *declared.constraints] if line.name == "torch"]
    hashed = [line for line in lines if line.hashes and line.is_from_index and "+" not in line.text]
    if not hashed or request.torch or request.torch_mirror == "pypi":
        return task
    pins = [f"torch=={specs.find_exact_version(hashed[0])}"]
    for python in ("", "3.11", "3.8"):  # Any that it has a wheel for.
        question = _build_question(task, python, pins) | {"tied": {"torch": ""}}
        if offered := task.uv.locate(question, with_hashes=True).get("torch"):
            break
    if not (offered and _is_among(hashed[0].hashes, offered)):
        return task
    state = task.machine.get_venv_state(task.machine.resolve_in_home(request.venv or "/"))
    has_other = "+" in state.get("packages", {}).get("torch", "")
    return replace(task, request=replace(request, torch_mirror="pypi", upgrade=has_other))


def require_hashed_torch(task: Task, outcome: Outcome) -> None:
    """Raise a Clash if the build that this machine needs is not the hashed one."""
    stack = outcome.solution.stack
    if stack.index_url and not task.index:  # Offline, only the install can tell.
        return
    lines = _select_hashed(task, str(stack.python), stack.packages)
    offered = _locate_in_stacks_index(task, outcome, {name: stack.packages[name] for name in lines})
    wrong = [line for name, line in lines.items() if not _is_among(line.hashes, offered.get(name))]
    if wrong:
        builds = ", ".join(f"{line.name} {stack.packages[str(line.name)]}" for line in wrong)
        raise Clash(wrong, f"This machine takes {builds}, which has none of those hashes.", by="")


def bind(task: Task, outcome: Outcome, versions: Mapping[str, str]) -> Bonds:
    """Return where each package is to come from, or refuse a set that its files rule out."""
    stack, declared = outcome.solution.stack, task.declared
    _require_closed(task, outcome, versions)
    pins = {name: version for name, version in versions.items() if name not in MATCHED_SET}
    lines = _select_hashed(task, str(stack.python), pins | stack.packages)
    _require_all_hashed(task, outcome, set(pins) - set(lines))
    tritons = {name: pins[name] for name in TRITONS & pins.keys() if stack.index_url}
    others = {name: pin for name, pin in pins.items() if name not in tritons}
    hashed = {name: others[name] for name in lines if name in others}
    found = _locate(task, outcome, hashed, with_hashes=True)
    if declared.indexes or declared.users_indexes:
        found = _locate(task, outcome, others, with_hashes=False) | found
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
            found |= _locate(task, outcome, own, with_hashes=True)
        if _is_among(lines[name].hashes, found.get(name)):
            continue
        may_be_there = stack.index_url and (declared.torch_index or holding.comes_with_torch(name))
        if not may_be_there or (
            task.index
            and not _is_among(
                lines[name].hashes, _locate_in_stacks_index(task, outcome, own).get(name)
            )
        ):
            raise _build_wrong_hash(lines[name], pins[name])
        origins[name] = str(stack.index_url)
    exact = pins | stack.packages
    hashes = {
        name: "".join(f" --hash={each}" for each in line.hashes) for name, line in lines.items()
    }
    return Bonds(origins, {name: f"{name}=={exact[name]}{hashes[name]}" for name in lines})


def require_locked_versions(task: Task, python: str, moved: Mapping[str, str]) -> None:
    """Refuse to move from a locked version that no index has: this is another package, then."""
    pins = [f"{name}=={version}" for name, version in moved.items() if name not in MATCHED_SET]
    if not (pins and task.declared.lock):
        return
    [answer] = task.uv.ask(_build_question(task, python, pins))
    if gone := re.search(r"no version of (\S+)|(\S+) was not found", answer["conflict"]):
        evidence = [f"No index has {gone[1] or gone[2]}. If another does, name it in the files."]
        message = f"{task.declared.lock.path} names a version that cannot be had"
        raise Problem("lock-expired", message, evidence, "To pass over the lock, add --upgrade.")


def _select_hashed(task: Task, python: str, versions: Mapping[str, str]) -> dict[str, Line]:
    """Return the line whose hashes bind each of these versions. A written one outranks a lock's."""
    declared, system = task.declared, task.machine.system
    lock = declared.lock
    is_for_here = lock and lock.python in (None, python) and lock.arch in (None, system.arch)
    locked = holding.list_pins(declared, task.machine) if is_for_here else []
    written = [line for line in [*declared.constraints, *declared.lines] if not line.is_locked]
    return {
        str(line.name): line
        for line in [*locked, *written]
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


def _build_question(task: Task, python: str, requirements: Iterable[str]) -> Question:
    """Return a question about these packages alone, of any date."""
    version = python if python[:1].isdigit() else task.machine.default_python or "3.12"
    question, lines = (
        build_question(version, task.machine.system, task.declared, None),
        list(requirements),
    )
    names = set(map(extra_packages.parse_name, lines))
    tied = {name: url for name, url in question["tied"].items() if name in names}
    return question | {"requirements": lines, "with_dependencies": False, "tied": tied}


def _locate(
    task: Task, outcome: Outcome, pins: Mapping[str, str], with_hashes: bool
) -> dict[str, Origin]:
    given = {pin.partition("==")[0] for pin in outcome.question["given"]}
    lines = [
        f"{name}=={version}" for name, version in pins.items() if with_hashes or name not in given
    ]
    question = _build_question(task, str(outcome.solution.stack.python), lines)
    found = task.uv.locate(question, with_hashes)
    if lines and not (found or with_hashes):
        raise Problem("resolver-failed", "uv cannot say which index each package comes from")
    return found


def _locate_in_stacks_index(
    task: Task, outcome: Outcome, pins: Mapping[str, str]
) -> dict[str, Origin]:
    stack, lines = outcome.solution.stack, [f"{name}=={version}" for name, version in pins.items()]
    question = _build_question(task, str(stack.python), [] if stack.index_url else lines)
    if stack.index_url:
        return task.uv.locate(
            question | {"torch_index": stack.index_url, "from_torch_index": lines}, True
        )
    return task.uv.locate(question | {"tied": dict.fromkeys(pins, "")}, with_hashes=True)


def _find_stacks_own(task: Task, outcome: Outcome, lines: list[Line]) -> set[str]:
    """Return what the set would hold without these lines: torch, its tools, and all they need."""
    texts = {extra_packages.strip_hashes(line.text) for line in lines} - {*outcome.solution.extras}
    question, names = outcome.question, {line.name for line in lines}
    [answer] = task.uv.ask(
        question
        | {
            "requirements": [line for line in question["requirements"] if line not in texts],
            "tied": {name: url for name, url in question["tied"].items() if name not in names},
            "preferred": outcome.answer["versions"],
        }
    )
    return set(answer["versions"])


def _require_closed(task: Task, outcome: Outcome, versions: Mapping[str, str]) -> None:
    """Where PyPI is shut out, refuse a set that has needed it for more than the stack's own."""
    lines = task.list_lines(outcome.solution.inputs)
    if not (task.declared.without_pypi and lines):
        return
    own = _find_stacks_own(task, outcome, lines) - {line.name for line in lines}
    pins = [f"{name}=={version}" for name, version in versions.items() if name not in own]
    question = _build_question(task, str(outcome.solution.stack.python), pins)
    if conflict := task.uv.ask(question | {"without_pypi": True})[0]["conflict"]:
        raise _explain_closed(task, clash.from_conflict(conflict, lines))


def _explain_closed(task: Task, found: Clash) -> Problem:
    evidence = [*found.list_evidence(), f"{task.declared.without_pypi} shuts PyPI out."]
    hint = "To have PyPI beside that index, name it with --extra-index-url."
    hint = "Put it where --find-links points." if task.declared.no_index else hint
    return Problem("no-solution", "the project's indexes lack a package", evidence, hint)


def _require_all_hashed(task: Task, outcome: Outcome, unhashed: set[str]) -> None:
    if not (task.declared.requires_hashes and unhashed):
        return
    lines = [line for line in task.list_lines(outcome.solution.inputs) if not line.is_typed]
    if lacking := sorted(unhashed - _find_stacks_own(task, outcome, lines)):
        evidence = [
            f"{', '.join(shorten(lacking))} would be installed too.",
            f"{task.declared.requires_hashes} asks for hashes.",
        ]
        hint = "uv pip compile --generate-hashes writes a file that has them all."
        raise Problem("no-hash", "a package has no hash", evidence, hint)


def _build_wrong_hash(line: Line, version: str) -> Problem:
    evidence = [f"{line.source} has other hashes for {line.name} {version}."]
    hint = "If it is another index's, name that in the files. Else find out who has replaced it."
    return Problem("wrong-hash", "the index has another file than was hashed", evidence, hint)
