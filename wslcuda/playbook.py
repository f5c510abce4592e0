"""Solve for playbooks/site.yml, when Ansible is run without the CLI."""

import contextlib
import json
from collections.abc import Iterator, Mapping

from wslcuda.components import driver, system, variables
from wslcuda.index import open_index
from wslcuda.inputs.gather import gather_constraints
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.results import Error
from wslcuda.settings import sources
from wslcuda.settings.request import Request
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.stack import solve_stack
from wslcuda.target import Json, Problem


def driver_variables(evidence: Json, inventory_variables: Mapping[str, object]) -> Json:
    """What to ask of driver_info; empty unless a driver is to be installed."""
    with _as_ansibles_error():
        request, constraints, machine = _read(evidence, inventory_variables)
        return (
            driver.wanted(request, constraints, driver.with_cards(machine))
            if request.install_driver
            else {}
        )


def role_variables(
    evidence: Json, inventory_variables: Mapping[str, object], driver_info: Json
) -> Json:
    roles: dict[str, Json] = {}
    with _as_ansibles_error():
        request, constraints, machine = _read(evidence, inventory_variables)
        if request.install_driver:
            machine = driver.with_cards(machine)
            roles["driver"] = driver.wanted(request, constraints, machine)
            version, is_changing = str(driver_info["version"]), bool(driver_info["choice"])
            machine = driver.with_driver(machine, version, is_changing)
        solution = solve_stack(request, constraints, machine, open_index(request, machine))
        roles |= variables.by_role(solution, machine)
        if "purge" in roles and machine.evidence["dpkg"]["interrupted"]:
            needs_apt = request.install_driver or system.survey(roles, machine.evidence).needs_apt
            roles |= {"dpkg_repair": {}} if needs_apt else {}
    return variables.for_playbook(roles)


def _read(
    evidence: Json, inventory_variables: Mapping[str, object]
) -> tuple[Request, Constraints, Machine]:
    # Ansible hands over its own subclasses of str and dict, which msgspec turns away.
    evidence, inventory_variables = json.loads(json.dumps([evidence, inventory_variables]))
    request = sources.from_inventory(inventory_variables)
    machine = model.apply_overrides(model.from_evidence(evidence), request)
    if request.conda:
        raise Problem("bad-setting", "wslcuda_conda needs wslcuda up -i; or use the role conda")
    return request, gather_constraints(request, machine), machine


@contextlib.contextmanager
def _as_ansibles_error() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise ValueError(str(Error.from_problem(problem))) from None
