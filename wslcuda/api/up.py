"""Plan an install, or make it: the verbs `plan` and `up`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from wslcuda.api.common import (
    ANOTHER_RUN,
    build_report_factory,
    observe_host,
    serialize_events,
)
from wslcuda.engine import connect, fleet, planning, workflow
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import Work
from wslcuda.engine.workflow import Consent
from wslcuda.index import SharedIndexes
from wslcuda.results import (
    Emit,
    HostReport,
    Report,
)
from wslcuda.settings.sources import Config

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings


def plan(
    *,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostReport]:
    """Return what `up` would do.

    It changes nothing, and needs root only for another user's environment.
    """
    emit = serialize_events(on_event)
    indexes = SharedIndexes()

    def plan_beside_others(host: FleetHost[HostReport]) -> Work:
        work = planning.plan(
            host.request, observe_host(host, sees_places=True), host.link, emit, indexes
        )
        if work.machine.is_busy:
            work.warnings.append(ANOTHER_RUN)
        return work

    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as hosts:
        connect.connect(hosts, connect.build_sudo_prompt(sudo_password), emit)
        return workflow.plan_hosts(hosts, plan_beside_others, emit)[0]


def up(
    *,
    yes: bool = False,
    confirm: Callable[[Report[HostReport]], bool] | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostReport]:
    """Plan, apply and verify.

    Changes need consent: `yes`, or a true answer from `confirm`, which gets every host's plan.
    """
    emit, sudo = serialize_events(on_event), connect.build_sudo_prompt(sudo_password)
    with fleet.open_hosts(
        settings, config, "up", build_report_factory(HostReport), vault_password
    ) as hosts:
        connect.connect(hosts, sudo, emit, takes_lock=True)
        consent = Consent(yes, confirm, sudo)
        return workflow.plan_and_apply(hosts, _build_planner(emit), consent, emit)


def _build_planner(emit: Emit) -> workflow.Planner:
    indexes = SharedIndexes()
    return lambda host: planning.plan(
        host.request, observe_host(host, sees_places=True), host.link, emit, indexes
    )
