"""The verbs that only look."""

from wslcuda.api.common import build_report_factory, ignore, require_one_host, serialize_events
from wslcuda.engine import connect, fleet
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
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
    with fleet.open_hosts(
        settings, config, "up", build_report_factory(Host), vault_password
    ) as members:
        member = require_one_host(members)
        connect.connect(members, connect.build_sudo_prompt(sudo_password), ignore)
        if member.is_ok:
            with member.catch_problems():
                return connect.observe(member.request, member.link)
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

    def look(member: FleetHost[HostStatus]) -> None:
        host, machine = member.report, observe_host(member)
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
            host.warnings.append(nvidia_smi.explain_missing_gpu(machine.evidence["nvidia_smi"]))

    emit = serialize_events(on_event)
    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostStatus), vault_password
    ) as members:
        connect.connect(members, connect.build_sudo_prompt(sudo_password), emit)
        fleet.run_on_all(members, look, emit)
    return Report([member.report for member in members])


def env(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: object,
) -> Report[HostVariables]:
    """The variables with which an environment, or a toolkit alone, is used."""

    from wslcuda.api import use

    def look(member: FleetHost[HostVariables]) -> None:
        use.fill_variables(member.request, observe_host(member), member.link, member.report)

    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostVariables), vault_password
    ) as members:
        connect.connect(
            [require_one_host(members)], connect.build_sudo_prompt(sudo_password), ignore
        )
        fleet.run_on_all(members, look, ignore)
    return Report([member.report for member in members])


def observe_host(member: FleetHost[HostT]) -> Machine:
    machine = connect.observe(member.request, member.link)
    machine.fill_report(member.report)
    return machine
