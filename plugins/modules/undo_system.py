#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, network, undo_system
from ..module_utils.problem import Json

DOCUMENTATION = """
module: undo_system
short_description: Take back what one wslcuda up did to the system
description: For the role undo, whose README describes what it takes.
author: wslcuda maintainers
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "approved": {"type": "list", "elements": "str"},
    "user": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    return undo_system.converge(options["run"], options["approved"], check, options["user"])


if __name__ == "__main__":
    entry.run_module(AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work)
