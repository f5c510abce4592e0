#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, made_folder
from ..module_utils.problem import Json

DOCUMENTATION = """
module: undo_folder
short_description: Take back a folder that one wslcuda up made
description: For the role undo, whose README describes what it takes.
author: wslcuda maintainers
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "path": {"type": "str", "required": True},
}


def work(options: Json, check: bool) -> Json:
    return made_folder.take_back(options["path"], options["run"], check)


if __name__ == "__main__":
    entry.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
