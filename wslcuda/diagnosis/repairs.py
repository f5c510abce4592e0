"""Choose the next `up` that mends what doctor has found."""

from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.causes import CAUSES
from wslcuda.diagnosis.fixes import UpCommand
from wslcuda.results import Finding

Settings = dict[str, object]
# Either narrows an `up`, so it holds for a joint one only if every fix has it or the narrower.
_NARROWING = ("no_system", "no_build_deps")


def list_repairs(case: Case, findings: list[Finding]) -> dict[str, Settings]:
    """Return the settings of `up` for each finding whose whole fix is one such run."""
    repairs = {}
    for finding in findings:
        check = CAUSES[finding.code].check
        detection = check(case) if check and finding.severity != "info" else None
        if detection and isinstance(detection.fix, UpCommand):
            repairs[finding.code] = detection.fix.settings
    return repairs


def join(repairs: dict[str, Settings]) -> tuple[list[str], Settings]:
    """Return the first repair with each later one that agrees, so that one `undo` covers them."""
    codes: list[str] = []
    joint: Settings = {}
    for code, settings in repairs.items():
        is_alike = settings.get("venv") == joint.get("venv") and all(
            settings[name] == joint[name] for name in settings.keys() & joint.keys()
        )
        if not codes:
            codes, joint = [code], dict(settings)
        elif is_alike:
            both = (settings, joint)
            narrowing = {
                "no_system": all(each.get("no_system") for each in both),
                "no_build_deps": all(any(map(each.get, _NARROWING)) for each in both),
            }
            codes, joint = [*codes, code], joint | settings | narrowing
    return codes, joint
