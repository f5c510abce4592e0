#!/usr/bin/python
from typing import List, Optional

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.typed import TypedDict
from ..module_utils.facts import probe
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: probe
short_description: Gather the facts that wslcuda solves from
description: >-
  Reads the system, apt, the GPUs, the toolkits and a user's environments, for C(site.yml) to solve
  from. Changes nothing.
extends_documentation_fragment: wslcuda.gpu.common
"""


class Options(TypedDict):
    user: Optional[str]
    venv: Optional[str]
    python: Optional[str]
    conda_name: Optional[str]
    libtorch_path: Optional[str]
    wheels: Optional[List[str]]


class Result(TypedDict):
    facts: probe.Facts


def run_task(options: Options, check: bool) -> Result:
    return {"facts": probe.observe(**options)}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, run_task, only_reads=True)
