"""The verbs that only look."""

from wslcuda import connecting, fleet
from wslcuda.connecting import Password
from wslcuda.fleet import Member
from wslcuda.library.calls import ignore, named, one_at_a_time, only
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.results import (
    Emit,
    Host,
    HostStatus,
    HostT,
    HostVariables,
    Report,
)
from wslcuda.settings.sources import Config

ANOTHER_RUN = "Another wslcuda run is going on here, so this may be half done."


def observe(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Machine:
    """One machine as the probe sees it. Changes nothing and needs no root."""
    with fleet.assembled(settings, config, "up", named(Host), vault_password) as members:
        member = only(members)
        connecting.connect(members, connecting.granter(sudo_password), ignore)
        if member.is_ok:
            with member.guarded():
                return connecting.observe(member.request, member.link)
    raise RuntimeError(str(member.report.error))


def status(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostStatus]:
    """The driver, GPUs, toolkits and environments."""

    def look(member: Member[HostStatus]) -> None:
        host, machine = member.report, observed(member)
        host.toolkits, host.environments = machine.toolkits, machine.environments
        if machine.is_busy:
            host.warnings.append(ANOTHER_RUN)
        if machine.record.damaged:
            host.warnings.append("The record of earlier runs cannot be read; some may be missing.")
        host.warnings += [
            f"{each['path']} was moved or copied from {each['moved_from']}, and is broken."
            for each in machine.evidence["environments"]
            if each.get("moved_from")
        ]
        if not machine.gpus:
            host.warnings.append(nvidia_smi.why_no_gpu(machine.evidence["nvidia_smi"]))

    emit = one_at_a_time(on_event)
    with fleet.assembled(settings, config, "up", named(HostStatus), vault_password) as members:
        connecting.connect(members, connecting.granter(sudo_password), emit)
        fleet.each(members, look, emit)
    return Report([member.report for member in members])


def env(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostVariables]:
    """The variables with which an environment, or a toolkit alone, is used."""

    from wslcuda import switching

    def look(member: Member[HostVariables]) -> None:
        switching.fill_variables(member.request, observed(member), member.link, member.report)

    with fleet.assembled(settings, config, "up", named(HostVariables), vault_password) as members:
        connecting.connect([only(members)], connecting.granter(sudo_password), ignore)
        fleet.each(members, look, ignore)
    return Report([member.report for member in members])


def observed(member: Member[HostT]) -> Machine:
    machine = connecting.observe(member.request, member.link)
    machine.describe_in(member.report)
    return machine
