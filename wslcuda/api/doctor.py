"""Diagnose a machine or an error's text: the verbs `doctor` and `explain`."""

import os
from typing import TYPE_CHECKING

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
        call.emit(Event("started", "examine", host=report.name))
        case = examine.diagnose(host.request, link, report, not (save or host.request.deep))
        call.emit(Event("finished", "examine", host=report.name))
        if save:
            examine.save_snapshot(case, host.link, save, report.warnings)
        if any(finding.severity == "error" for finding in report.findings):
            report.result = "failed"

    call = Call(config, on_event, sudo_password, vault_password, "doctor")
    return call.look(settings, HostFindings, judge, takes_one_host=bool(save))


def explain(text: str) -> list[Finding]:
    """Return the likely causes of an error or a log, the likeliest first; none if unknown."""
    from wslcuda.diagnosis import explaining

    return explaining.explain_text(text)
