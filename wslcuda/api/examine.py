"""Gather `doctor`'s facts from a host, judge them, and save them as a snapshot."""

import importlib
import os
import socket
import sys
from collections.abc import Sequence

import msgspec

from wslcuda import stored
from wslcuda.diagnosis.case import Case
from wslcuda.hosts.link import Link
from wslcuda.machine import model, scrubbing, snapshot
from wslcuda.machine.examined import Diagnostics
from wslcuda.results import Check, Environment, HostExamined, HostFindings
from wslcuda.settings.request import Request
from wslcuda.target.addons import known
from wslcuda.target.base import background
from wslcuda.target.envs import venv_state
from wslcuda.target.facts import doctor_facts

# A first import from a Windows drive can take most of a minute.
_IMPORT_TIMEOUTS = 4
_OTHER_PROBES_S = 150


def examine(
    request: Request, link: Link, report: HostExamined, imports: bool, briefly: bool = False
) -> Case:
    """Gather the facts about a host and one environment, and note in `report` which that is."""
    limit_s = _IMPORT_TIMEOUTS * request.timeout
    reply = link.call_within(
        limit_s + _OTHER_PROBES_S,
        doctor_facts.observe,
        user=request.user,
        venv=request.venv,
        python=request.python,
        own_prefix=os.path.realpath(sys.prefix) if link.is_local else None,
        steps=_list_probe_steps(request, briefly) if imports else [],
        patience_s=limit_s,
    )
    machine = model.apply_overrides(model.from_facts(reply["evidence"]), request)
    case = Case(request, machine, msgspec.convert(reply["examination"], Diagnostics))
    machine.fill_report(report)
    if python := case.facts.python:
        place = python.prefix if python.kind in ("venv", "conda") else python.path
        packages = venv_state.select_matched_set(python.packages)
        report.environment = Environment(
            place, python.version, packages, python.built_for.get("torch")
        )
    return case


def _list_probe_steps(request: Request, briefly: bool) -> list[str]:
    steps = ["import"]
    if briefly:
        steps.append("briefly")
    if not request.no_gpu_check:
        steps.append("gpu")
    return steps


def diagnose(request: Request, link: Link, report: HostFindings, may_be_brief: bool) -> Case:
    """Examine the host, and put the findings into `report`.

    torch is imported after all if a brief look finds an error, or cannot know its kernels.
    """
    # The causes are slow to import, so that is done while the host loads torch.
    await_causes = background.start(importlib.import_module, "wslcuda.diagnosis.doctor")
    try:
        case = examine(request, link, report, imports=True, briefly=may_be_brief)
    finally:
        await_causes()
    from wslcuda.diagnosis import doctor

    report.findings = doctor.diagnose(case)
    is_clean = all(finding.severity != "error" for finding in report.findings)
    if case.python.was_brief and not (is_clean and case.is_catalogued):
        return diagnose(request, link, report, may_be_brief=False)
    return case


def save_snapshot(
    case: Case,
    link: Link,
    path: str | os.PathLike[str],
    warnings: list[str],
    checks: Sequence[Check] = (),
) -> str:
    ours = [socket.gethostname(), *(os.environ.get(name, "") for name in ("USER", "SUDO_USER"))]
    theirs = [link.greeting["hostname"], link.greeting["user"]]
    names = [*ours, *theirs, link.get_variable("host") or ""]
    facts, shown = _hide_own_addons(case.facts, checks)
    parts = {"examination": facts, **({"checks": shown} if checks else {})}
    content = scrubbing.scrub_snapshot(case.machine.facts, msgspec.to_builtins(parts), names)
    document = {"format": snapshot.FORMAT, **content}
    return stored.write(path, document, warnings=warnings)


def _hide_own_addons(
    facts: Diagnostics, checks: Sequence[Check]
) -> tuple[Diagnostics, list[Check]]:
    """Number the add-ons that are not well known. Their names may be a company's secret."""
    addons, aliases = {}, {}
    for number, (name, report) in enumerate(facts.addons.items(), 1):
        if name in known.ADDONS:
            addons[name] = report
        else:
            aliases[name] = f"extension-{number}"
            mismatch = report["mismatch"] and "it is built for another torch or CUDA"
            addons[aliases[name]] = report | {"mismatch": mismatch}
    shown = []
    for check in checks:
        name, _, what = check.name.partition(" ")
        hidden = Check(f"{aliases[name]} {what}", check.result, "") if name in aliases else None
        shown.append(hidden or check)
    return msgspec.structs.replace(facts, addons=addons), shown


def add_project_findings(
    case: Case, link: Link, report: HostFindings
) -> dict[str, dict[str, object]]:
    """Add what keeps a project's code from running, and return the `up` that mends each."""
    if not (case.request.path and case.torch and link.is_local) or case.machine.is_busy:
        return {}
    from wslcuda.api import project_findings

    # On a broken stack, every import would fail for that reason.
    is_sound = all(finding.severity != "error" for finding in report.findings)
    found = project_findings.find(case, link, tries_imports=is_sound)
    report.findings[:0] = [finding for finding, _ in found]
    return {finding.code: settings for finding, settings in found if settings}
