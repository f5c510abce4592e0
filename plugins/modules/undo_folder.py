#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.rpc import dispatch
from ..module_utils.state import created_folders

DOCUMENTATION = """
module: undo_folder
short_description: Take back a folder that one wslcuda up made
description: It serves the role undo.
author: wslcuda maintainers
options:
  run:
    description: The run's name, that of its folder in the journal.
    type: str
    required: true
  path:
    description: The full path of the conda environment or the libtorch that it made.
    type: str
    required: true
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "path": {"type": "str", "required": True},
}


def work(options: Json, check: bool) -> Json:
    return created_folders.undo(options["path"], options["run"], check)


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
