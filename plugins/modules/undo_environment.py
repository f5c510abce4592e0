#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.envs import undo_environment
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: undo_environment
short_description: Take back what one wslcuda up did to an environment
description: It serves the role undo.
author: wslcuda maintainers
options:
  run:
    description: The run's name, that of its folder in the journal.
    type: str
    required: true
  path:
    description: The full path of the environment that it changed.
    type: str
    required: true
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "path": {"type": "str", "required": True},
}


def work(options: Json, check: bool) -> Json:
    return undo_environment.converge(options["path"], options["run"], check)


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
