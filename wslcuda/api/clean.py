"""Give back the space of caches, downloads and old backups: the verb `clean`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from wslcuda.api.common import Call, Confirm, observe_host
from wslcuda.components.steps import drop_empty
from wslcuda.engine.connect import Password
from wslcuda.engine.fleet import FleetHost
from wslcuda.engine.work import Plan, choose_module_python
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, HostReport, Report, Step
from wslcuda.settings.request import Request
from wslcuda.settings.sources import Config
from wslcuda.sizes import format_size
from wslcuda.target import Problem
from wslcuda.target.space import cleaning, usage
from wslcuda.target.space.cleaning import OldRun
from wslcuda.target.state.backups import SYSTEM_ROOT

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.settings.keywords import Settings


@dataclass(frozen=True)
class Cleaning(Plan):
    caches: list[str]
    runs: list[OldRun]
    conda_prefixes: list[str]

    def finish(self, link: Link, report: HostReport) -> None:
        for path in self.conda_prefixes:
            link.call(cleaning.remove_folder, path=path)
        busy = link.call(cleaning.clean_home, caches=self.caches, runs=self.runs)
        report.warnings += [f"{path} stays, because a program is at work in it." for path in busy]
        report.changed = True


def clean(
    *,
    last_too: bool = False,
    keep_addons: bool = False,
    yes: bool = False,
    confirm: Confirm | None = None,
    dry_run: bool = False,
    config: Config = None,
    on_event: Emit | None = None,
    sudo_password: Password = None,
    vault_password: str | None = None,
    **settings: "Unpack[Settings]",
) -> Report[HostReport]:
    """Delete what wslcuda has put into caches, and the backups of the caller's earlier runs.

    The last run can still be undone, unless `last_too`. `keep_addons` spares the add-ons' wheels.
    """
    call = Call(config, on_event, sudo_password, vault_password)

    def plan_host(host: FleetHost[HostReport]) -> Plan:
        return _plan(host.request, observe_host(host), host.link, last_too, keep_addons)

    return call.change({**settings, "user": None}, plan_host, yes, confirm, dry_run)


def _plan(
    request: Request, machine: Machine, link: Link, last_too: bool, keep_addons: bool
) -> Cleaning:
    if link.is_replay:
        raise Problem("bad-setting", "clean needs the machine itself, not a snapshot")
    sizes = link.call(cleaning.measure_caches)
    caches = [path for path, size in sizes.items() if size["bytes"]]
    caches = [path for path in caches if not (keep_addons and _holds_addons(path))]
    runs = link.call(cleaning.list_runs)[: None if last_too else -1]
    steps = [
        Step("remove", "delete", [f"wslcuda's files in {path}"], _describe_cache(path, sizes[path]))
        for path in caches
    ]
    steps += [
        Step("remove", "give up", [_describe_run(run)], _describe_backups(run)) for run in runs
    ]
    used = {state.get("conda_prefix") for state in machine.facts["environments"]}
    unused = [path for path in machine.conda_prefixes if path not in used]
    steps += drop_empty(
        Step("remove", "delete", unused, "conda's packages that no environment uses")
    )
    has_root = machine.system.apt and not (request.no_system or machine.record.rootless)
    debs = link.call(cleaning.measure_debs) if has_root else 0
    system_runs = [run["name"] for run in runs if run["has_system_part"] and has_root]
    backups = f"the system's backups of {len(system_runs)} of those runs"
    system = drop_empty(
        Step("clean", "delete", ["the debs that up downloaded"] if debs else [], format_size(debs)),
        Step(
            "clean",
            "delete",
            [backups] if system_runs else [],
            f"saved files of your own stay in {SYSTEM_ROOT}",
        ),
    )
    roles = {"clean": {"runs": system_runs}} if system else {}
    python = choose_module_python(machine, link) if system else None
    return Cleaning(request, machine, None, roles, steps + system, [], python, caches, runs, unused)


def _holds_addons(cache: str) -> bool:
    return cache.endswith("/wslcuda/" + cleaning.BUILT_ADDONS)


def _describe_cache(path: str, size: usage.Size) -> str:
    note = format_size(size["bytes"] - size["shared_bytes"])
    if _holds_addons(path):
        return f"{note}; extensions will be compiled again, unless you pass --keep-addons"
    if size["shared_bytes"]:
        return f"{note}; {format_size(size['shared_bytes'])} more stay, in environments"
    return note


def _describe_run(run: OldRun) -> str:
    return f"undo of the run of {run['started']}"


def _describe_backups(run: OldRun) -> str | None:
    return f"{format_size(run['bytes'])} in {run['venv']}" if run["venv"] else None
