"""Delete an environment or a toolkit: the verb `remove`."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from wslcuda.api import projects
from wslcuda.api.common import Call, Confirm, observe_host
from wslcuda.components.steps import list_keep_steps
from wslcuda.engine import host_record, planning
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import Plan, choose_module_python
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine, Record
from wslcuda.results import Emit, HostReport, Report, Stack, Step, UsageError
from wslcuda.settings.request import Request
from wslcuda.settings.sources import Config
from wslcuda.sizes import format_size
from wslcuda.target import Problem
from wslcuda.target.base.problem import shorten
from wslcuda.target.space import folder_removal, toolkit_removal
from wslcuda.target.toolchain import store

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings

_TOOLKIT = re.compile(r"(?:/usr/local/cuda-)?(\d{1,2}\.\d)/?")


@dataclass(frozen=True)
class Removal(Plan):
    folder: str | None
    """The one in the home that goes. It needs no role, and no root."""
    record: Record
    """The owner's record, as it will be."""

    def finish(self, link: Link, report: HostReport) -> None:
        if self.folder:
            link.call(folder_removal.remove, path=self.folder, user=self.machine.owner.name)
            report.changed = True
        if self.record != self.machine.record:
            host_record.store(self.record, self.machine, link)


class SystemRemoval(Removal):
    is_journaled = True


def remove(
    what: str | os.PathLike[str] | None = None,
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
    """Delete an environment, by its path or its project's, or a toolkit, by its series or path."""
    call = Call(config, on_event, sudo_password, vault_password)
    if not (
        what := what or str(projects.add_environment(settings, config, False).get("venv") or "")
    ):
        raise UsageError("this folder is in no project with an environment", "Name what to remove.")
    toolkit = _TOOLKIT.fullmatch(os.fspath(what))
    if not toolkit:
        settings["venv"] = what

    def plan_host(host: FleetHost[HostReport]) -> Plan:
        request, machine = host.request, observe_host(host, sees_places=True)
        if host.link.is_replay:
            raise Problem("bad-setting", "remove needs the machine itself, not a snapshot")
        if toolkit:
            return _plan_toolkit(request, machine, host.link, toolkit[1], "/" in toolkit[0])
        path = machine.resolve_in_home(str(request.venv))
        if found := [each.version for each in machine.home_toolkits if each.path == path]:
            return _plan_home_toolkit(request, machine, host.link, found[0])
        known = machine.record.environments
        own = [venv for venv in known if known[venv].project == path or venv == path + "/.venv"]
        is_project = own and path not in known and not machine.get_venv_state(path).get("pins")
        return _plan_environment(request, machine, host.link, own[-1] if is_project else path)

    return call.change(settings, plan_host, yes, confirm, dry_run)


def _plan_environment(request: Request, machine: Machine, link: Link, path: str) -> Removal:
    record = machine.record
    if not (machine.get_venv_state(path).get("pins") or path in record.environments):
        message = f"{path} is no environment or toolkit that wslcuda has set up"
        raise Problem("bad-environment", message, hint="wslcuda status lists them.")
    is_last = record.venv == path
    after = msgspec.structs.replace(
        record,
        cuda=None if is_last else record.cuda,
        venv=None if is_last else record.venv,
        environments={venv: asked for venv, asked in record.environments.items() if venv != path},
        proofs={key: each for key, each in record.proofs.items() if key.partition("\n")[0] != path},
        damaged=False,
    )
    return _plan_folder(request, machine, link, path, after)


def _plan_toolkit(
    request: Request, machine: Machine, link: Link, series: str, is_systems: bool
) -> Plan:
    in_home = [each.path for each in machine.home_toolkits if each.version == series]
    if in_home and not is_systems:
        if both := [each.path for each in machine.system_toolkits if each.version == series]:
            message = f"CUDA {series} is here twice"
            raise Problem("bad-setting", message, hint=f"Name {both[0]} or {in_home[0]}.")
        return _plan_home_toolkit(request, machine, link, series)
    removal = link.call(toolkit_removal.simulate, series=series) if machine.system.apt else None
    if not (removal and removal["packages"]):
        has_folder = any(each.version == series for each in machine.system_toolkits)
        hint = "Use its own bin/cuda-uninstaller." if has_folder else "wslcuda status lists them."
        raise Problem("no-such-cuda-toolkit", f"no package of CUDA {series} is here", hint=hint)
    stack = Stack(cuda=series)
    if machine.facts["dpkg"]["interrupted"]:
        return planning.plan_repair(request, machine, link, stack)
    warnings = []
    if removal["unseen"]:
        warnings.append(
            f"Only root can look into the homes of {', '.join(removal['unseen'])}. "
            "It will refuse if an environment there uses this toolkit."
        )
    note = "files of your own in its folder stay; wslcuda undo installs it again"
    steps = [Step("remove_toolkit", "remove", removal["packages"], note)]
    roles = {"remove_toolkit": {"version": series, "approved": removal["packages"]}}
    python, record = choose_module_python(machine, link), _forget(machine.record, series)
    return SystemRemoval(request, machine, stack, roles, steps, warnings, python, None, record)


def _plan_home_toolkit(request: Request, machine: Machine, link: Link, series: str) -> Removal:
    from wslcuda.target.envs import activation

    path = store.get_toolkit_path(machine.owner.home, series)
    users = [
        state["path"]
        for state in machine.facts["environments"]
        if state.get("toolkit")
        and path
        == link.call(activation.read, venv=state["path"], user=request.user)["variables"].get(
            "CUDA_HOME"
        )
    ]
    if users:
        message = f"CUDA {series} is in use by {', '.join(shorten(users))}"
        raise Problem("in-use", message, hint="Remove those first, or move them to another CUDA.")
    return _plan_folder(request, machine, link, path, _forget(machine.record, series))


def _forget(record: Record, series: str) -> Record:
    """Keep a bare `up` from bringing that toolkit back."""
    is_last = record.cuda == series and not record.venv
    return msgspec.structs.replace(record, cuda=None) if is_last else record


def _plan_folder(
    request: Request, machine: Machine, link: Link, path: str, record: Record
) -> Removal:
    removal = link.call(folder_removal.simulate, path=path, user=machine.owner.name)
    note = f"{format_size(removal['freed_bytes'])} come free"
    if shared := removal["shared_bytes"]:
        note += f", and {format_size(shared)} more are shared with uv's cache, which clean empties"
    steps = [
        Step("remove", "delete", [path, *removal["kernels"]], note + "; undo cannot restore it"),
        *list_keep_steps("remove", removal["kept"]),
    ]
    return Removal(request, machine, None, {}, steps, [], None, path, record)
