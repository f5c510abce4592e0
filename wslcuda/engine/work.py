"""Describe what one run of the playbook would do on a host."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import msgspec

from wslcuda.components import registry
from wslcuda.components.base import UNPACKED_RATIO, Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine
from wslcuda.results import HostReport, Stack, Step
from wslcuda.runner import launch, module_python
from wslcuda.settings.request import Request
from wslcuda.solve.solver import Solution

if TYPE_CHECKING:
    from wslcuda.target.state.journal_schema import RunPlan


@dataclass(frozen=True)
class Plan:
    request: Request
    machine: Machine
    stack: Stack | None
    roles: RoleVariables
    steps: list[Step]
    warnings: list[str]
    module_python: str | None
    """The interpreter for Ansible's modules; None where Ansible does not start."""

    is_journaled: ClassVar[bool] = False
    """Whether `undo` can take it back."""

    @property
    def needs_root(self) -> bool:
        roles = (registry.BY_NAME.get(step.role) for step in self.steps)
        return any(role.needs_root for role in roles if role)

    def finish(self, link: Link, report: HostReport) -> None:
        """Do what is left once the roles have succeeded."""


@dataclass(frozen=True)
class InstallPlan(Plan):
    """This is the work of an `up`."""

    goal: DesiredState
    changes: Sequence[Change]
    after: Expected

    @property
    def needs_root(self) -> bool:
        return super().needs_root or any(change.needs_root for change in self.changes)

    @property
    def solution(self) -> Solution:
        return self.goal.solution

    def measure(self) -> tuple[int, int]:
        """Return the least bytes that it downloads, and that it takes on the disks."""
        needs = [need for change in self.changes for need in change.disk_needs]
        wheels = sum(change.wheel_bytes for change in self.changes)
        download = wheels + sum(need.download for need in needs)
        return download, UNPACKED_RATIO * wheels + sum(need.size for need in needs)

    @property
    def pyproject(self) -> str | None:
        """The lines that make a uv project keep this stack."""
        if self.goal.constraints.sync_command or not self.goal.constraints.uv_project:
            return None
        from wslcuda import formats

        return formats.render_project_lines(self.solution)


class IndexQuestion(Plan):
    """A project's index is asked only with consent, so the real plan is made after this."""


class Repair(Plan):
    """apt can simulate nothing while dpkg is half way, so the real plan is made after this."""


def choose_module_python(machine: Machine, link: Link) -> str | None:
    if link.is_direct:
        return None
    usual = (link.greeting["python"], link.greeting["version"])
    ours = sys.executable if link.is_local else None
    return module_python.choose(usual, machine, launch.read_core_version(), ours)


def build_extra_vars(roles: RoleVariables) -> dict[str, object]:
    """Return the variables as site.yml takes them. One that is None is left to its default."""
    prefixed = {
        f"{role}_{name}": value
        for role, variables in roles.items()
        for name, value in variables.items()
        if value is not None
    }
    return {**prefixed, "__wslcuda_roles": [name for name in registry.BY_NAME if name in roles]}


def build_run_plan(machine: Machine, stack: Stack | None, steps: list[Step]) -> "RunPlan":
    """Return what the journal keeps of a run."""
    return {
        "owner": machine.owner.name,
        "stack": msgspec.to_builtins(stack),
        "steps": msgspec.to_builtins(steps),
        "record": msgspec.to_builtins(msgspec.structs.replace(machine.record, damaged=False)),
    }
