"""`undo`'s way to a plan: read the caller's last run, and rehearse taking it back."""

from dataclasses import dataclass, replace

import msgspec
from msgspec import Struct

from wslcuda.api import undo_steps
from wslcuda.components import disk_space, proof
from wslcuda.engine import planning
from wslcuda.engine.planning import Work
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine, Record
from wslcuda.results import Emit, Stack, Step
from wslcuda.settings.request import Request
from wslcuda.target import Json, Problem
from wslcuda.target.envs import undo_environment
from wslcuda.target.state import created_folders, journal
from wslcuda.target.undo import undo_system


class Run(Struct, frozen=True):
    """One `up`, as the journal has it."""

    name: str
    started: str
    owner: str
    stack: Stack
    steps: list[Step]
    record: Record
    """The owner's, as it was before."""
    has_system_part: bool

    @property
    def folder(self) -> str | None:
        """conda's environment or libtorch's folder, if it had a step for one."""
        has_step = any(step.role in ("conda", "libtorch") for step in self.steps)
        return self.stack.conda or self.stack.libtorch if has_step else None


@dataclass(frozen=True)
class Undo(Work):
    run: Run
    record: Record
    """The owner's, as it will be."""


def read_last_run(link: Link, owner: str | None = None) -> Run | None:
    try:
        return msgspec.convert(link.call(journal.find_last_run, owner=owner), Run | None)
    except msgspec.ValidationError as error:
        hint = "To give that run up, remove the newest folder in ~/.local/state/wslcuda/journal."
        raise Problem("damaged-journal", f"the journal is damaged: {error}", hint=hint) from None


def adapt_request(request: Request, run: Run) -> Request:
    return replace(request, user=run.owner, venv=run.stack.venv, python=None)


def plan_undo(request: Request, run: Run, machine: Machine, link: Link, emit: Emit) -> Work:
    steps = [Step("undo", "take back", [f"the run of {run.started}"])]
    warnings: list[str] = []
    role: Json = {"run": run.name, "system": run.has_system_part, "user": run.owner}
    venv = run.stack.venv
    of_venv = venv and link.call(undo_environment.simulate, venv=venv, run=run.name, user=run.owner)
    stays_whole = bool(of_venv and of_venv["stays_whole"])
    if run.has_system_part:
        own: Json = {"owner": run.owner, "venv": venv, "venv_stays": stays_whole or not of_venv}
        try:
            with planning.rehearsing(machine, link, emit):
                work = link.call(undo_system.simulate, run=run.name, **own)
        except planning.DpkgUnfinished:
            return planning.repair(request, machine, link, run.stack)
        needs = [("/var/cache", work["download_bytes"]), ("/usr", work["disk_bytes"])]
        disk_space.require_room(machine.evidence["disks"], needs)
        steps += undo_steps.list_system_steps(work)
        warnings += work["warnings"]
        role |= {"approved": work["remove"], "given_up": work["given_up"]}
    if venv and of_venv:
        steps += undo_steps.list_environment_steps(of_venv, venv)
        warnings += of_venv["warnings"]
        role["venv"] = venv
    if folder := run.folder:
        work = link.call(created_folders.simulate_undo, path=folder, run=run.name, user=run.owner)
        steps += undo_steps.list_folder_steps(work, folder)
        warnings += undo_steps.list_folder_warnings(work, folder, is_conda=bool(run.stack.conda))
        role |= {"folder": folder} if work["state"] == "untouched" else {}
    if len(steps) == 1:
        note = None if warnings else "it left nothing to take back"
        steps = [Step("undo", "forget", steps[0].items, note)]
    roles = {"undo": role} if run.has_system_part or role.keys() & {"venv", "folder"} else {}
    python = planning.module_python(machine, link)
    record = proof.taken_back(machine.record, run.record, run.stack, stays_whole)
    return Undo(request, machine, run.stack, roles, steps, warnings, python, run, record)
