"""Solve for playbooks/site.yml, when Ansible is run without the CLI."""

import json
from collections.abc import Mapping

from wslcuda.index import LiveIndex
from wslcuda.machine import model
from wslcuda.planner import variables
from wslcuda.results import Error
from wslcuda.settings import sources
from wslcuda.solve import advice
from wslcuda.target import Json, Problem


def role_variables(evidence: Json, inventory_variables: Mapping[str, object]) -> Json:
    # Ansible hands over its own subclasses of str and dict, which msgspec turns away.
    evidence, inventory_variables = json.loads(json.dumps([evidence, inventory_variables]))
    request = sources.from_inventory(inventory_variables)
    machine = model.as_described(model.from_evidence(evidence), request)
    try:
        solution = advice.solve(request, machine, LiveIndex.serving(request, machine))
    except Problem as problem:
        raise ValueError(str(Error.of(problem))) from None
    return variables.for_playbook(variables.by_role(solution, machine))
