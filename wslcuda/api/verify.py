"""Run the checks on any environment: the verb `verify`."""

import os
from typing import TYPE_CHECKING

import msgspec

from wslcuda.api import examine, projects
from wslcuda.api.common import Call
from wslcuda.catalog import cuda
from wslcuda.diagnosis.case import Case
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.hosts.link import Link
from wslcuda.results import Check, Emit, Error, Event, HostChecks, Report
from wslcuda.settings.sources import Config
from wslcuda.target import Problem
from wslcuda.target.checks import stack_checks
from wslcuda.target.checks.torch_checks import Wanted
from wslcuda.target.envs import venv_state

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import DoctorSettings


def verify(
    *,
    save: str | os.PathLike[str] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[DoctorSettings]",
) -> Report[HostChecks]:
    """Run the checks on any environment. It changes nothing.

    `save` names a file for a report: `doctor`'s snapshot, with the checks.
    """

    def check(host: FleetHost[HostChecks]) -> None:
        report, link = host.report, host.link
        call.emit(Event("started", "check", host=report.name))
        case = examine.examine(host.request, link, report, imports=bool(save))
        report.checks = _run_checks(case, link)
        call.emit(Event("finished", "check", host=report.name))
        if save:
            examine.save_snapshot(case, link, save, report.warnings, report.checks)
        hint = "For the cause, run: " + host.request.format_command(
            deep=True, extension=False, model=None
        )
        report.error = Error.from_checks(report.checks, hint)
        report.result = "failed" if report.error else "ok"
        failed = (result for result in report.checks if result.result == "failed")
        details = "\n".join(f"{result.name}: {result.detail}" for result in failed)
        if details:
            from wslcuda.diagnosis import explaining

            found = explaining.explain(details).findings
            report.findings = [finding for finding in found if finding.severity != "info"][:3]

    call = Call(config, on_event, sudo_password, vault_password, "doctor")
    given = projects.add_environment(settings, config, runs_it=True)
    return call.look(given, HostChecks, check, takes_one_host=bool(save))


def _run_checks(case: Case, link: Link) -> list[Check]:
    request, machine, python = case.request, case.machine, case.facts.python
    if case.is_half_made:
        message = "another wslcuda run is changing this environment"
        raise Problem("already-running", message, hint="Run this again once it has ended.")
    if python is None or python.version is None:
        stderr = python.said.strip().splitlines()[-2:] if python else []
        message = f"{python.path} does not run" if python else "there is no Python here"
        raise Problem("bad-environment", message, stderr, "Name an environment with --venv.")
    nvcc, gpu_options = case.facts.nvcc, machine.select_check_gpus(request.no_gpu_check)
    series = nvcc.series if nvcc else None
    targets = cuda.load_releases()[series].targets if series in cuda.load_releases() else ()
    # Where there is none, nvcc is asked for the GPU's own, and says so.
    arch_list = {
        cuda.find_best_target(targets, capability) or capability
        for capability in gpu_options["capabilities"]
    }
    options: Wanted = {
        "python": python.path,
        "venv": python.prefix,
        "cuda": series,
        "cuda_home": nvcc.home if nvcc else None,
        "variables": case.facts.variables,
        "packages": {"torch": ""} | venv_state.select_matched_set(python.packages),
        "capabilities": gpu_options["capabilities"],
        "devices": gpu_options["devices"],
        "mps": gpu_options["mps"],
        "arch_list": sorted(arch_list),
        "gpu": not request.no_gpu_check,
        "extension": request.extension,
        "all_addons": True,
        "model": request.model,
    }
    return msgspec.convert(
        link.call(stack_checks.run_as_owner, wanted=options, user=request.user), list[Check]
    )
