"""Diagnose a machine or an error's text: the verbs `doctor` and `explain`."""

import os
from typing import TYPE_CHECKING

from wslcuda.api.common import build_report_factory, require_one_host, serialize_events
from wslcuda.engine import connect, fleet
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import (
    Emit,
    Event,
    Finding,
    HostFindings,
    Report,
)
from wslcuda.settings.sources import Config

if TYPE_CHECKING:
    from typing_extensions import Unpack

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
        emit(Event("started", "examine", host=report.name))
        case = examine.diagnose(host.request, link, report, not (save or host.request.deep))
        emit(Event("finished", "examine", host=report.name))
        if save:
            examine.save_snapshot(case, host.link, save, report.warnings)
        if any(finding.severity == "error" for finding in report.findings):
            report.result = "failed"

    emit = serialize_events(on_event)
    with fleet.open_hosts(
        settings, config, "doctor", build_report_factory(HostFindings), vault_password
    ) as hosts:
        connect.connect(
            [require_one_host(hosts)] if save else hosts,
            connect.build_sudo_prompt(sudo_password),
            emit,
        )
        fleet.run_on_all(hosts, judge, emit)
    return Report([host.report for host in hosts])


def explain(text: str) -> list[Finding]:
    """Return the likely causes of an error or a log, the likeliest first; none if unknown."""
    from wslcuda.diagnosis import explaining

    return explaining.explain_text(text)
