#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.changes import Changes
from ..module_utils.base.typed import TypedDict
from ..module_utils.envs import undo_environment
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: undo_environment
short_description: Take back what one wslcuda up did to an environment
description: >-
  Restores the packages and files that the environment's journal holds, and needs no network. Run it
  as the environment's owner. It serves the role C(wslcuda.gpu.undo).
extends_documentation_fragment: wslcuda.gpu.common
"""


class Options(TypedDict):
    run: str
    path: str


def run_task(options: Options, check: bool) -> Changes:
    return undo_environment.converge(options["path"], options["run"], check)


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, run_task)
