"""Report what is on a machine: the verbs `status` and `observe`."""

from typing import TYPE_CHECKING, Literal

from wslcuda.api import projects
from wslcuda.api.common import ANOTHER_RUN, Call, observe_host, require_one_host
from wslcuda.engine import connect
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.hosts.link import Link
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.results import (
    DiskUse,
    Emit,
    Host,
    HostStatus,
    Report,
)
from wslcuda.settings.sources import Config

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings


def observe(
    *,
    config: Config = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Machine:
    """Return one machine as the probe sees it. It changes nothing and needs no root."""
    call = Call(config, None, sudo_password, vault_password)
    with call.open_hosts(settings, Host) as hosts:
        host = require_one_host(hosts)
        connect.connect(hosts, call.sudo, call.emit)
        if host.is_ok:
            with host.catch_problems():
                return connect.observe(host.request, host.link)
    raise RuntimeError(str(host.report.error))


def status(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostStatus]:
    """Report the driver, the GPUs, the toolkits and the environments, and their sizes."""

    def look(host: FleetHost[HostStatus]) -> None:
        report, machine = host.report, observe_host(host)
        report.toolkits, report.environments = machine.toolkits, machine.environments
        report.disk = [] if host.link.is_replay else _measure(machine, host.link)
        # The environment that was named comes alone, and that of the project around comes first.
        own = machine.resolve_in_home(host.request.venv or "/")
        report.environments.sort(key=lambda each: each.path != own)
        if settings.get("path"):
            report.environments = [each for each in report.environments if each.path == own]
        if machine.is_busy:
            report.warnings.append(ANOTHER_RUN)
        if machine.record.damaged:
            report.warnings.append(
                "The record of earlier runs cannot be read; some may be missing."
            )
        report.warnings += [
            f"{venv['path']} was moved or copied from {venv['moved_from']}, and is broken."
            for venv in machine.facts["environments"]
            if venv.get("moved_from")
        ]
        if not machine.gpus:
            report.warnings.append(nvidia_smi.explain_missing_gpu(machine.facts["nvidia_smi"]))

    call = Call(config, on_event, sudo_password, vault_password)
    return call.look(
        projects.add_environment(settings, config, runs_it=False) | {"path": None}, HostStatus, look
    )


def _measure(machine: Machine, link: Link) -> list[DiskUse]:
    from wslcuda.target.space import cleaning, usage

    user = machine.owner.name
    toolkits = [toolkit.path for toolkit in machine.toolkits]
    kinds: dict[str, Literal["environment", "toolkit", "compiler", "cache"]] = {
        **dict.fromkeys((each.path for each in machine.environments), "environment"),
        **dict.fromkeys((folder["path"] for folder in machine.toolchains), "compiler"),
        **dict.fromkeys(machine.conda_prefixes, "environment"),
        **dict.fromkeys((path for path in toolkits if path != "/usr"), "toolkit"),
        **dict.fromkeys(link.call(cleaning.list_caches, user=user), "cache"),
    }
    sizes = link.call(usage.measure_each, paths=list(kinds), user=user)
    return [DiskUse(kinds[path], path, **size) for path, size in sizes.items() if size["bytes"]]
