"""Diagnose a machine or an error's text: the verbs `doctor` and `explain`."""

import os
from typing import TYPE_CHECKING

from wslcuda.api import projects
from wslcuda.api.common import Call
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import (
    Emit,
    Event,
    Finding,
    HostFindings,
    Report,
)
from wslcuda.settings import sources
from wslcuda.settings.sources import Config

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.diagnosis.explaining import Explanation
    from wslcuda.settings.keywords import DoctorSettings


def doctor(
    *,
    save: str | os.PathLike[str] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[DoctorSettings]",
) -> Report[HostFindings]:
    """Find what is wrong with a machine and one environment.

    `save` names a file for a snapshot.
    """
    from wslcuda.api import examine

    def judge(host: FleetHost[HostFindings]) -> None:
        report, link = host.report, host.link
        call.emit(Event("started", "examine", host=report.name))
        case = examine.diagnose(host.request, link, report, not (save or host.request.deep))
        examine.add_project_findings(case, link, report)
        call.emit(Event("finished", "examine", host=report.name))
        if save:
            examine.save_snapshot(case, host.link, save, report.warnings)
        if any(finding.severity == "error" for finding in report.findings):
            report.result = "failed"

    call = Call(config, on_event, sudo_password, vault_password, "doctor")
    return call.look(
        projects.add_environment(settings, config, runs_it=True),
        HostFindings,
        judge,
        takes_one_host=bool(save),
    )


def explain(
    text: str,
    *,
    path: str | os.PathLike[str] | None = None,
    offline: bool | None = None,
    pypi_mirror: str | None = None,
    config: Config = None,
) -> list[Finding]:
    """Return the likely causes of an error or a log, the likeliest first; none if unknown.

    For a name that a package lacks, it reads that package's releases on PyPI, unless `offline`.
    """
    return explain_fully(text, path, offline, pypi_mirror, config).findings


def explain_fully(
    text: str,
    path: str | os.PathLike[str] | None,
    offline: bool | None,
    pypi_mirror: str | None,
    config: Config,
) -> "Explanation":
    from wslcuda.api import surroundings

    request = sources.gather({"offline": offline, "pypi_mirror": pypi_mirror}, config, "pick")
    place = surroundings.find_place(text, os.fspath(path) if path else None)
    return surroundings.explain(text, surroundings.observe(request, place))
