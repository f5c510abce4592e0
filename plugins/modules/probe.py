#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.facts import probe
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: probe
short_description: Gather the evidence that wslcuda solves from
description: For the collection's own tasks.
author: wslcuda maintainers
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

OPTIONS = {
    "user": {"type": "str"},
    "venv": {"type": "str"},
    "python": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    return {"evidence": probe.observe(**options)}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
