"""The verbs for a machine that may be broken."""

import os

from wslcuda import connecting, fleet
from wslcuda.connecting import Password
from wslcuda.fleet import Member
from wslcuda.library.calls import named, one_at_a_time, only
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
    from wslcuda import examining

    def judge(member: Member[HostFindings]) -> None:
        host, link = member.report, member.link
        emit(Event("started", "examine", host=host.name))
        case = examining.diagnosed(member.request, link, host, not (save or member.request.deep))
        emit(Event("finished", "examine", host=host.name))
        if save:
            examining.save(case, member.link, save, host.warnings)
        if any(each.severity == "error" for each in host.findings):
            host.result = "failed"

    emit = one_at_a_time(on_event)
    with fleet.assembled(
        settings, config, "doctor", named(HostFindings), vault_password
    ) as members:
        connecting.connect(
            [only(members)] if save else members, connecting.granter(sudo_password), emit
        )
        fleet.each(members, judge, emit)
    return Report([member.report for member in members])


def explain(text: str) -> list[Finding]:
    """The likely causes of an error or a log, the likeliest first; none if it is unknown."""
    from wslcuda.diagnosis import explaining

    return explaining.findings(text)


def verify(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostChecks]:
    """Run the checks on any environment. Changes nothing."""
    from wslcuda import examining

    def check(member: Member[HostChecks]) -> None:
        host, link = member.report, member.link
        emit(Event("started", "check", host=host.name))
        case = examining.examine(member.request, link, host, imports=False)
        host.checks = examining.checks(case, link)
        emit(Event("finished", "check", host=host.name))
        hint = "For the cause, run: " + member.request.command(
            deep=True, extension=False, model=None
        )
        host.error = Error.of_checks(host.checks, hint)
        host.result = "failed" if host.error else "ok"
        failed = (each for each in host.checks if each.result == "failed")
        said = "\n".join(f"{each.name}: {each.detail}" for each in failed)
        host.findings = [each for each in explain(said) if each.severity != "info"][:3]

    emit = one_at_a_time(on_event)
    with fleet.assembled(settings, config, "doctor", named(HostChecks), vault_password) as members:
        connecting.connect(members, connecting.granter(sudo_password), emit)
        fleet.each(members, check, emit)
    return Report([member.report for member in members])
