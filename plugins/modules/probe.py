#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.facts import probe
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: probe
short_description: Gather the facts that wslcuda solves from
description:
  - Reads the system, apt, the GPUs, the toolkits and a user's environments, for C(site.yml)
    to solve from. Changes nothing.
extends_documentation_fragment:
  - wslcuda.gpu.common
options:
  user:
    description: Whose record and environments to look at.
    type: str
  venv:
    description: A further environment to look at.
    type: str
  python:
    description: The path of a further Python to look at.
    type: str
"""

RETURN = """
evidence:
  description: The facts, for the filter C(wslcuda.gpu.role_variables).
  returned: success
  type: dict
"""

OPTIONS = {
    "user": {"type": "str"},
    "venv": {"type": "str"},
    "python": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    return {"evidence": probe.observe(**options)}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
