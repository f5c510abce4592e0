"""Run every check, and fold the symptoms under their causes."""

import msgspec

from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes import CAUSES, SUBJECTS
from wslcuda.results import Finding

_RANKS = ("error", "warning", "info")


def diagnose(case: Case) -> list[Finding]:
    """The gravest first, and among equals the deepest: from WSL up to the library paths."""
    found = {
        cause.code: Finding(
            cause.code,
            seen.severity or cause.severity,
            cause.summary,
            seen.evidence,
            _add_remote_note(seen.fix or cause.remedy, case),
        )
        for cause in _list_applicable_causes(case)
        if cause.check and (seen := cause.check(case))
    }
    roots = {code: _find_root_cause(code, found) for code in found}
    folded = []
    for code in (each for each in found if roots[each] == each):
        symptoms = [found[each] for each in found if roots[each] == code != each]
        severity = min((each.severity for each in [found[code], *symptoms]), key=_RANKS.index)
        folded.append(msgspec.structs.replace(found[code], severity=severity, symptoms=symptoms))
    return sorted(folded, key=lambda each: _RANKS.index(each.severity))


def _list_applicable_causes(case: Case) -> list[Cause]:
    """Leave out what another run may be in the middle of changing."""
    if not case.machine.is_busy:
        return list(CAUSES.values())
    steady = ["Setting up", "WSL", "Driver"]
    if not case.is_half_made:
        steady = [title for title in SUBJECTS if title not in ("apt", "Toolkit", "Building")]
    return [cause for title in steady for cause in SUBJECTS[title]]


def _find_root_cause(code: str, found: dict[str, Finding]) -> str:
    """A mere notice explains nothing."""
    causes = (
        each for each in found if code in CAUSES[each].explains and found[each].severity != "info"
    )
    cause = next(causes, None)
    return _find_root_cause(cause, found) if cause else code


def _add_remote_note(fix: str, case: Case) -> str:
    is_remote = case.request.host or case.request.inventory
    commands = [line for line in fix.splitlines() if not line.startswith("#")]
    is_for_there = any(not line.startswith("wslcuda ") for line in commands)
    return (
        "# Run all but wslcuda's own commands on that host:\n" * bool(is_remote and is_for_there)
        + fix
    )
