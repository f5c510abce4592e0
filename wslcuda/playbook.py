"""Solve for playbooks/site.yml, when Ansible is run without the CLI."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from wslcuda.components import driver
from wslcuda.engine import connect, planning, work
from wslcuda.hosts.replay import Replay
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.results import Error, Step
from wslcuda.settings import sources
from wslcuda.settings.request import Request
from wslcuda.solve import entry
from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.target.facts.probe import Facts
    from wslcuda.target.installers.index_config import IndexConfig
    from wslcuda.target.nvidia.driver import DriverPlan

T = TypeVar("T")


def probe_options(inventory_variables: Mapping[str, object]) -> connect.ProbeOptions:
    """Return the options for the probe module, which are those that the CLI gives its probe."""
    with _raise_as_value_error():
        return connect.build_probe_options(_read_request(inventory_variables), sees_places=True)


def driver_variables(
    facts: "Facts", inventory_variables: Mapping[str, object]
) -> Mapping[str, object]:
    """Return what to ask of the driver_info module: nothing, unless a driver is asked for."""
    with _raise_as_value_error():
        request = _read_request(inventory_variables)
        machine = _read_machine(facts, request)
        constraints = entry.read_constraints(request, machine, Replay())
        if not request.install_driver:
            return {}
        return driver.build_options(request, constraints, driver.add_pci_gpus(machine))


def role_variables(
    facts: "Facts",
    inventory_variables: Mapping[str, object],
    driver_info: "DriverPlan",
    indexes: "IndexConfig | None" = None,
) -> dict[str, object]:
    """Return the variables of every role, and `__wslcuda_roles`, the roles to run.

    A filter cannot call the host, so this solves as for a snapshot: with the controller's uv.
    """
    with _raise_as_value_error():
        request, link = _read_request(inventory_variables), Replay()
        machine = _read_machine(facts, request)
        link.index_config = _copy_plainly(indexes) if indexes and "extra" in indexes else None
        goal = planning.solve_goal(request, machine, lambda _: _copy_plainly(driver_info), link)
        if named := goal.constraints.declared.indexes:
            message = f"{named[0].source} names an index, which needs the consent of wslcuda up -i"
            raise Problem("bad-setting", message)
        roles = planning.build_variables(goal)
        steps = [Step(role, "run role", [role]) for role in roles]
        return {
            **work.build_extra_vars(roles),
            "__wslcuda_plan": work.build_run_plan(machine, goal.stack, steps),
            "__wslcuda_warnings": goal.solution.warnings,
        }


def _read_request(inventory_variables: Mapping[str, object]) -> Request:
    request = sources.from_inventory(_copy_plainly(inventory_variables))
    if request.conda:
        raise Problem("bad-setting", "wslcuda_conda needs wslcuda up -i; or use the role conda")
    if request.bundle or request.via_controller:
        raise Problem("bad-setting", "wslcuda_bundle and wslcuda_via_controller need wslcuda up -i")
    return request


def _read_machine(facts: "Facts", request: Request) -> Machine:
    return model.apply_overrides(model.from_facts(_copy_plainly(facts)), request)


def _copy_plainly(value: T) -> T:
    """Return a copy without Ansible's own subclasses of str and dict, which msgspec turns away."""
    copy: T = json.loads(json.dumps(value))
    return copy


@contextlib.contextmanager
def _raise_as_value_error() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise ValueError(str(Error.from_problem(problem))) from None
