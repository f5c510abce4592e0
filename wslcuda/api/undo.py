"""Take back the caller's last run: the verb `undo`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict

import msgspec
from msgspec import Struct

from wslcuda.api import undo_steps
from wslcuda.api.common import Call, Confirm, observe_host
from wslcuda.components import base
from wslcuda.components.steps import list_keep_steps
from wslcuda.engine import connect, disk_space, fleet, host_record, planning
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import Plan, choose_module_python
from wslcuda.engine.workflow import FleetHosts
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine, Record
from wslcuda.results import Emit, HostReport, Report, Stack, Step
from wslcuda.settings.request import Request
from wslcuda.settings.sources import Config
from wslcuda.target import Problem
from wslcuda.target.envs import undo_environment
from wslcuda.target.nvidia import driver_state
from wslcuda.target.state import created_folders, journal
from wslcuda.target.undo import undo_system, undo_toolchain

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings


class Run(Struct, frozen=True):
    """This is one `up`, as the journal has it."""

    name: str
    started: str
    owner: str
    stack: Stack
    steps: list[Step]
    record: Record
    """The owner's record, as it was before."""
    has_system_part: bool

    @property
    def has_toolchain(self) -> bool:
        """Tell whether the run may have made a folder in one of wslcuda's own stores."""
        roles = ("home_toolkit", "host_compiler", "python_headers", "conda_packages")
        return any(step.role in roles for step in self.steps)

    @property
    def folder(self) -> str | None:
        """Return conda's environment or libtorch's folder, if the run had a step for one."""
        has_step = any(step.role in ("conda", "libtorch") for step in self.steps)
        return self.stack.conda or self.stack.libtorch if has_step else None


@dataclass(frozen=True)
class Undo(Plan):
    run: Run
    record: Record
    """The owner's record, as it will be."""

    def finish(self, link: Link, report: HostReport) -> None:
        host_record.store(self.record, self.machine, link)
        link.call(journal.retire, run=self.run.name)
        report.reboot_due = driver_state.is_reboot_due(connect.observe(self.request, link).facts)


class UndoVariables(TypedDict, total=False):
    run: str
    system: bool
    user: str
    approved: list[str]
    given_up: list[str]
    venv: str
    folder: str
    system_toolchain: bool
    home_toolchain: bool


def undo(
    *,
    yes: bool = False,
    confirm: Confirm | None = None,
    dry_run: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostReport]:
    """Take back the caller's last `up`. It needs consent as that does, and root if that did."""

    call = Call(config, on_event, sudo_password, vault_password)
    runs: dict[str, Run | None] = {}

    def find_run(host: FleetHost[HostReport]) -> None:
        owner = host.request.user if "user" in host.request.typed else None
        runs[host.link.name] = run = read_last_run(host.link, owner)
        if run:
            host.request = adapt_request(host.request, run)

    def plan_host(host: FleetHost[HostReport]) -> Plan | None:
        run, machine = runs[host.link.name], observe_host(host)
        return plan_undo(host.request, run, machine, host.link, call.emit) if run else None

    def find_runs(hosts: FleetHosts) -> None:
        fleet.run_on_all(hosts, find_run, call.emit)
        for host in hosts:
            run = runs.get(host.link.name)
            connect.elevate(host, call.sudo, is_needed=bool(run and run.has_system_part))

    return call.change(settings, plan_host, yes, confirm, dry_run, find_runs)


def read_last_run(link: Link, owner: str | None = None) -> Run | None:
    try:
        return msgspec.convert(link.call(journal.find_last_run, owner=owner), Run | None)
    except msgspec.ValidationError as error:
        hint = "To give that run up, remove the newest folder in ~/.local/state/wslcuda/journal."
        raise Problem("damaged-journal", f"the journal is damaged: {error}", hint=hint) from None


def adapt_request(request: Request, run: Run) -> Request:
    return replace(request, user=run.owner, venv=run.stack.venv, python=None)


def plan_undo(request: Request, run: Run, machine: Machine, link: Link, emit: Emit) -> Plan:
    steps = [Step("undo", "take back", [f"the run of {run.started}"])]
    warnings: list[str] = []
    role: UndoVariables = {"run": run.name, "system": run.has_system_part, "user": run.owner}
    venv, environment = run.stack.venv, None
    if venv:
        environment = link.call(undo_environment.simulate, venv=venv, run=run.name, user=run.owner)
    stays_whole = bool(environment and environment["stays_whole"])
    if run.has_system_part:
        try:
            with base.announce_simulation(machine, link, emit):
                system = link.call(
                    undo_system.simulate,
                    run=run.name,
                    owner=run.owner,
                    venv=venv,
                    venv_stays=stays_whole or not environment,
                )
        except base.DpkgInterrupted:
            return planning.plan_repair(request, machine, link, run.stack)
        needs = base.list_apt_disk_needs(system["download_bytes"], system["disk_bytes"])
        disk_space.require_room(machine.facts["disks"], needs)
        steps += undo_steps.list_system_steps(system)
        warnings += system["warnings"]
        role["approved"], role["given_up"] = system["remove"], system["given_up"]
        if run.has_toolchain and (
            unused := link.call(
                undo_toolchain.list_unused_in_system, run=run.name, deleted=system["deleted"]
            )
        ):
            steps += _list_store_steps(unused, None, link)
            role["system_toolchain"] = True
    if venv and environment:
        steps += undo_steps.list_environment_steps(environment, venv)
        warnings += environment["warnings"]
        role["venv"] = venv
    if path := run.folder:
        folder = link.call(created_folders.simulate_undo, path=path, run=run.name, user=run.owner)
        steps += undo_steps.list_folder_steps(folder, path)
        warnings += undo_steps.list_folder_warnings(folder, path, is_conda=bool(run.stack.conda))
        if folder["state"] == "untouched":
            role["folder"] = path
    if run.has_toolchain and (
        unused := link.call(
            undo_toolchain.list_unused_in_home,
            run=run.name,
            user=run.owner,
            leaving=venv if environment and not stays_whole else None,
        )
    ):
        steps += _list_store_steps(unused, run.owner, link)
        role["home_toolchain"] = True
    if len(steps) == 1:
        note = None if warnings else "it left nothing to undo"
        steps = [Step("undo", "forget", steps[0].items, note)]
    has_work = run.has_system_part or role.keys() & {"venv", "folder", "home_toolchain"}
    roles = {"undo": role} if has_work else {}
    python = choose_module_python(machine, link)
    record = host_record.remove_run(machine.record, run.record, run.stack, stays_whole)
    return Undo(request, machine, run.stack, roles, steps, warnings, python, run, record)


def _list_store_steps(folders: list[str], user: str | None, link: Link) -> list[Step]:
    kept = link.call(undo_toolchain.list_kept, paths=folders, user=user)
    return [
        Step("undo", "remove folder", folders, "that run made it"),
        *list_keep_steps("undo", kept),
    ]
