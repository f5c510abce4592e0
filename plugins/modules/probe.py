#!/usr/bin/python
from typing import List, Optional

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.typed import TypedDict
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
  conda_name:
    description: A conda environment to look at, by its name or prefix.
    type: str
  libtorch_path:
    description: A libtorch folder to look at.
    type: str
  wheels:
    description: Wheel files on the host to look into.
    type: list
    elements: str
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
    "conda_name": {"type": "str"},
    "libtorch_path": {"type": "str"},
    "wheels": {"type": "list", "elements": "str"},
}


class Options(TypedDict):
    user: Optional[str]
    venv: Optional[str]
    python: Optional[str]
    conda_name: Optional[str]
    libtorch_path: Optional[str]
    wheels: Optional[List[str]]


class Result(TypedDict):
    evidence: probe.Facts


def run_task(options: Options, check: bool) -> Result:
    return {"evidence": probe.observe(**options)}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), run_task, only_reads=True)
