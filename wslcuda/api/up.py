"""Plan an install, or make it: the verbs `plan` and `up`."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wslcuda.api import projects
from wslcuda.api.common import ANOTHER_RUN, Call, Confirm, observe_host
from wslcuda.components import project_steps
from wslcuda.engine import connect, planning, workflow
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import IndexQuestion, InstallPlan, Plan
from wslcuda.engine.workflow import Consent
from wslcuda.index import SharedIndexes
from wslcuda.inputs.declared import NeedsConsent
from wslcuda.results import (
    Emit,
    Error,
    HostReport,
    Report,
    UsageError,
)
from wslcuda.settings.sources import Config
from wslcuda.target import Problem

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.bundles.archive import Bundle
    from wslcuda.settings.keywords import Settings


_PLAN_FOLLOWS = (
    "Nothing is asked of that before you agree. The plan follows, and is asked about too."
)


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
    call = Call(config, on_event, sudo_password, vault_password)
    with _connect(call, projects.add_path(settings, config), False) as (hosts, planner):

        def plan_beside_others(host: FleetHost[HostReport]) -> Plan | None:
            work = planner(host)
            if work and work.machine.is_busy:
                work.warnings.append(ANOTHER_RUN)
            return work

        return workflow.plan_hosts(hosts, plan_beside_others, call.emit)[0]


def up(
    *,
    yes: bool = False,
    confirm: Confirm | None = None,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostReport]:
    """Plan, apply and verify.

    Changes need consent: `yes`, or a true answer from `confirm`, which gets every host's plan.
    """
    call = Call(config, on_event, sudo_password, vault_password)
    with _connect(call, projects.add_path(settings, config), True) as (hosts, planner):
        return workflow.plan_and_apply(hosts, planner, Consent(yes, confirm, call.sudo), call.emit)


@contextlib.contextmanager
def _connect(
    call: Call,
    settings: projects.Settings,
    takes_lock: bool,
) -> Iterator[tuple[workflow.FleetHosts, workflow.Planner]]:
    """Yield the connected hosts, each with its way to the downloads, and what plans for one."""
    with contextlib.ExitStack() as stack:
        hosts, bundle = stack.enter_context(call.open_hosts(settings, HostReport)), None
        if any(host.request.bundle for host in hosts):
            bundle = _open_bundle(hosts, stack)
        if bundle:
            typed = {name: value for name, value in settings.items() if value not in (None, ())}
            hosts = stack.enter_context(call.open_hosts(bundle.list_settings() | typed, HostReport))
        connect.connect(hosts, call.sudo, call.emit, takes_lock)
        if bundle or any(host.request.via_controller for host in hosts):
            from wslcuda.engine import relaying

            stack.enter_context(relaying.serve(hosts, bundle, call.emit))
        yield hosts, _build_planner(call.emit, bundle)


def _open_bundle(hosts: workflow.FleetHosts, stack: contextlib.ExitStack) -> "Bundle | None":
    """Return the checked bundle, or make its refusal that of every host."""
    from wslcuda.bundles.archive import Bundle

    request = hosts[0].request
    if len({host.request.bundle for host in hosts}) > 1:
        raise UsageError("--bundle: one run takes one bundle", "Choose its hosts with --limit.")
    try:
        return stack.enter_context(
            contextlib.closing(Bundle(str(request.bundle), request.bundle_sha256))
        )
    except Problem as problem:
        for host in hosts:
            host.report.result, host.report.error = "refused", Error.from_problem(problem)
        return None


def _build_planner(emit: Emit, bundle: "Bundle | None") -> workflow.Planner:
    indexes = SharedIndexes()

    def plan_host(host: FleetHost[HostReport]) -> Plan:
        machine = observe_host(host, sees_places=True)
        if bundle:
            bundle.require_fit(machine)
        try:
            work = planning.plan(host.request, machine, host.link, emit, indexes)
        except NeedsConsent as question:
            steps = project_steps.list_index_steps("torch", question.indexes)
            return IndexQuestion(host.request, machine, None, {}, steps, [_PLAN_FOLLOWS], None)
        if bundle and isinstance(work, InstallPlan):
            bundle.require_debs(each for change in work.changes for each in change.downloads)
            work.steps[:0] = bundle.list_steps(work.steps[0].role) if work.steps else []
        if host.request.before_relay:
            from wslcuda.engine import relaying

            return relaying.name_real_sources(work)
        return work

    return plan_host
