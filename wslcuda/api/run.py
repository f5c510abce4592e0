"""Run a command in a project's environment: the verb `run`."""

import os
import re
from collections.abc import Sequence

from wslcuda import launch
from wslcuda.api import surroundings
from wslcuda.launch import last_failure, verb
from wslcuda.nearest import Place
from wslcuda.results import Finding, Ran, UsageError
from wslcuda.settings import sources
from wslcuda.target import Problem
from wslcuda.target.base import distributions

_TRACEBACK = "Traceback (most recent call last)"
# A launcher's own traceback comes after that of the program which has failed.
_OF_A_CHILD = re.compile(r"ChildFailedError|CalledProcessError|ProcessExitedException")
_LAST_LINES = 60


def run(
    command: Sequence[str],
    *,
    path: str | os.PathLike[str] | None = None,
    venv: str | os.PathLike[str] | None = None,
) -> Ran:
    """Run the command in that project's environment, or the nearest one's, and wait for it."""
    if isinstance(command, str) or not command:
        raise UsageError("run takes a list of words, such as ['python', 'train.py']")
    try:
        place = verb.choose((path and os.fspath(path)) or None, (venv and os.fspath(venv)) or None)
        ended = launch.run(command, place.venv, passes_signals=False)
    except Problem as problem:
        raise UsageError(problem.message, problem.hint) from None
    if not ended.status:
        last_failure.forget(place.venv, command)
    findings = explain_failure(command, place, ended)[0] if ended.status else []
    return Ran(ended.status, place.venv, findings)


def explain_failure(
    command: Sequence[str], place: Place, ended: launch.Ended
) -> tuple[list[Finding], bool]:
    """Return the fault of the environment, if any, and whether `doctor --fix` can mend it."""
    try:
        request = sources.gather({}, verb="pick")
    except UsageError:
        return [], False
    around = surroundings.observe(request, place)
    found = surroundings.explain(_select_last_error(ended.errors), around)
    findings = [each for each in found.findings[:1] if each.severity != "info"]
    is_fixable = bool(findings and found.specs and place.is_whole_project)
    if is_fixable:
        names = map(distributions.parse_name, found.specs)
        versions = {name: around.versions.get(name) for name in names}
        last_failure.write(place.venv, command, findings[0].code, found.specs, versions)
    return findings, is_fixable


def _select_last_error(text: str) -> str:
    """Leave out what the program has survived."""
    starts = [
        match.start()
        for match in re.finditer(re.escape(_TRACEBACK), text)
        if not re.search(
            r"(exception|occurred):\s*(\[\w+\]:\s*)*$",
            text[max(match.start() - 99, 0) : match.start()],
        )
    ]
    if not starts:
        return "\n".join(text.splitlines()[-_LAST_LINES:])
    return text[starts[0] if _OF_A_CHILD.search(text, starts[-1]) else starts[-1] :]
