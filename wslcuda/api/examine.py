"""`doctor`'s and `verify`'s way through: examine a host, then judge it or run the checks."""

import os
import socket
import sys

import msgspec

from wslcuda import stored
from wslcuda.catalog import cuda
from wslcuda.diagnosis import doctor
from wslcuda.diagnosis.case import Case
from wslcuda.hosts.link import Link
from wslcuda.machine import model, scrubbing, snapshot
from wslcuda.machine.examined import Diagnostics
from wslcuda.results import Check, Environment, HostExamined, HostFindings
from wslcuda.settings.request import Request
from wslcuda.target import Json, Problem
from wslcuda.target.checks import environment_checks
from wslcuda.target.envs import venv_state
from wslcuda.target.facts import doctor_facts

# A first import from a Windows drive can take most of a minute.
_IMPORT_TIMEOUTS = 4
_OTHER_PROBES_S = 150


def examine(
    request: Request, link: Link, report: HostExamined, imports: bool, briefly: bool = False
) -> Case:
    """It also tells `report` what was examined."""
    limit_s = _IMPORT_TIMEOUTS * request.timeout
    found = link.call_within(
        limit_s + _OTHER_PROBES_S,
        doctor_facts.observe,
        user=request.user,
        venv=request.venv,
        python=request.python,
        own_prefix=os.path.realpath(sys.prefix) if link.is_local else None,
        steps=["import", *["briefly"] * briefly, *["gpu"] * (not request.no_gpu_check)] * imports,
        patience_s=limit_s,
    )
    machine = model.apply_overrides(model.from_evidence(found["evidence"]), request)
    case = Case(request, machine, msgspec.convert(found["examination"], Diagnostics))
    machine.fill_report(report)
    if python := case.signs.python:
        place = python.prefix if python.kind in ("venv", "conda") else python.path
        packages = venv_state.select_matched_set(python.packages)
        report.environment = Environment(
            place, python.version, packages, python.built_for.get("torch")
        )
    return case


def diagnose(request: Request, link: Link, report: HostFindings, may_be_brief: bool) -> Case:
    """torch is imported after all if a brief look finds an error, or cannot know its kernels."""
    case = examine(request, link, report, imports=True, briefly=may_be_brief)
    report.findings = doctor.diagnose(case)
    is_clean = all(each.severity != "error" for each in report.findings)
    if case.python.was_brief and not (is_clean and case.is_catalogued):
        return diagnose(request, link, report, may_be_brief=False)
    return case


def save_snapshot(case: Case, link: Link, path: str | os.PathLike[str], warnings: list[str]) -> str:
    content = {"evidence": case.machine.evidence, "examination": msgspec.to_builtins(case.signs)}
    ours = [socket.gethostname(), *(os.environ.get(name, "") for name in ("USER", "SUDO_USER"))]
    theirs = [link.greeting.get(name, "") for name in ("hostname", "user")]
    names = [*ours, *theirs, link.get_variable("host") or ""]
    document = {"format": snapshot.FORMAT, **scrubbing.scrub_snapshot(content, names)}
    return stored.write(path, document, warnings=warnings)


def run_checks(case: Case, link: Link) -> list[Check]:
    request, machine, python = case.request, case.machine, case.signs.python
    if case.is_half_made:
        message = "another wslcuda run is changing this environment"
        raise Problem("already-running", message, hint="Run this again once it has ended.")
    if python is None or python.version is None:
        said = python.said.strip().splitlines()[-2:] if python else []
        message = f"{python.path} does not run" if python else "there is no Python here"
        raise Problem("bad-environment", message, said, "Name an environment with --venv.")
    nvcc, of_gpus = case.signs.nvcc, machine.select_check_gpus(request.no_gpu_check)
    series = nvcc.series if nvcc else None
    targets = cuda.load_releases()[series].targets if series in cuda.load_releases() else ()
    # Where there is none, nvcc is asked for the GPU's own, and says so.
    arch_list = {cuda.find_best_target(targets, each) or each for each in of_gpus["capabilities"]}
    wanted: Json = {
        "python": python.path,
        "venv": python.prefix,
        "cuda": series,
        "cuda_home": nvcc and nvcc.home,
        "variables": case.signs.variables,
        "packages": {"torch": ""} | venv_state.select_matched_set(python.packages),
        **of_gpus,
        "arch_list": sorted(arch_list),
        "gpu": not request.no_gpu_check,
        "extension": request.extension,
        "model": request.model,
    }
    return msgspec.convert(
        link.call(environment_checks.run, wanted=wanted, user=request.user), list[Check]
    )
