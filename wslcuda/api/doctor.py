"""The verbs for a machine that may be broken."""

import os

from wslcuda.api.common import build_report_factory, require_one_host, serialize_events
from wslcuda.engine import connect, fleet
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import (
    Emit,
    Error,
    Event,
    Finding,
    HostChecks,
    HostFindings,
    Report,
)
from wslcuda.settings.sources import Config


def doctor(
    *,
    save: str | os.PathLike[str] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostFindings]:
    """What is wrong with a machine and one environment. `save` names a file for a snapshot."""
    from wslcuda.api import examine

    def judge(member: FleetHost[HostFindings]) -> None:
        host, link = member.report, member.link
        emit(Event("started", "examine", host=host.name))
        case = examine.diagnose(member.request, link, host, not (save or member.request.deep))
        emit(Event("finished", "examine", host=host.name))
        if save:
            examine.save_snapshot(case, member.link, save, host.warnings)
        if any(each.severity == "error" for each in host.findings):
            host.result = "failed"

    emit = serialize_events(on_event)
    with fleet.open_hosts(
        settings, config, "doctor", build_report_factory(HostFindings), vault_password
    ) as members:
        connect.connect(
            [require_one_host(members)] if save else members,
            connect.build_sudo_prompt(sudo_password),
            emit,
        )
        fleet.run_on_all(members, judge, emit)
    return Report([member.report for member in members])


def explain(text: str) -> list[Finding]:
    """The likely causes of an error or a log, the likeliest first; none if it is unknown."""
    from wslcuda.diagnosis import explaining

    return explaining.explain_text(text)


def verify(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostChecks]:
    """Run the checks on any environment. Changes nothing."""
    from wslcuda.api import examine

    def check(member: FleetHost[HostChecks]) -> None:
        host, link = member.report, member.link
        emit(Event("started", "check", host=host.name))
        case = examine.examine(member.request, link, host, imports=False)
        host.checks = examine.run_checks(case, link)
        emit(Event("finished", "check", host=host.name))
        hint = "For the cause, run: " + member.request.format_command(
            deep=True, extension=False, model=None
        )
        host.error = Error.from_checks(host.checks, hint)
        host.result = "failed" if host.error else "ok"
        failed = (each for each in host.checks if each.result == "failed")
        said = "\n".join(f"{each.name}: {each.detail}" for each in failed)
        host.findings = [each for each in explain(said) if each.severity != "info"][:3]

    emit = serialize_events(on_event)
    with fleet.open_hosts(
        settings, config, "doctor", build_report_factory(HostChecks), vault_password
    ) as members:
        connect.connect(members, connect.build_sudo_prompt(sudo_password), emit)
        fleet.run_on_all(members, check, emit)
    return Report([member.report for member in members])
