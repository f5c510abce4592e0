"""Run every check, and group the symptoms under their causes."""

import msgspec

from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.cause import Cause
from wslcuda.diagnosis.causes import CAUSES, SUBJECTS
from wslcuda.results import Finding

_RANKS = ("error", "warning", "info")


def diagnose(case: Case) -> list[Finding]:
    """Return the findings by severity, and among equals from WSL up to the library paths."""
    findings = {
        cause.code: Finding(
            cause.code,
            detection.severity or cause.severity,
            cause.summary,
            detection.evidence,
            _add_remote_note(str(detection.fix or cause.remedy), case),
        )
        for cause in _list_applicable_causes(case)
        if cause.check and (detection := cause.check(case))
    }
    roots = {code: _find_root_cause(code, findings) for code in findings}
    grouped = []
    for code, finding in findings.items():
        if roots[code] != code:
            continue
        symptoms = [findings[other] for other in findings if roots[other] == code != other]
        severity = min((part.severity for part in [finding, *symptoms]), key=_RANKS.index)
        grouped.append(msgspec.structs.replace(finding, severity=severity, symptoms=symptoms))
    return sorted(grouped, key=lambda finding: _RANKS.index(finding.severity))


def _list_applicable_causes(case: Case) -> list[Cause]:
    """Leave out what another run may be in the middle of changing."""
    if not case.machine.is_busy:
        return list(CAUSES.values())
    steady = ["Setting up", "WSL", "WSL's Windows side", "Driver"]
    if not case.is_half_made:
        steady = [title for title in SUBJECTS if title not in ("apt", "Toolkit", "Building")]
    return [cause for title in steady for cause in SUBJECTS[title]]


def _find_root_cause(code: str, findings: dict[str, Finding]) -> str:
    """Follow `explains` up to the deepest cause that was found. A mere notice explains nothing."""
    for other, finding in findings.items():
        if code in CAUSES[other].explains and finding.severity != "info":
            return _find_root_cause(other, findings)
    return code


def _add_remote_note(fix: str, case: Case) -> str:
    is_remote = case.request.host or case.request.inventory
    commands = [line for line in fix.splitlines() if not line.startswith("#")]
    if is_remote and any(not line.startswith("wslcuda ") for line in commands):
        return "# Run all but wslcuda's own commands on that host:\n" + fix
    return fix
