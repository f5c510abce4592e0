#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import driver, entry
from ..module_utils.problem import Json

DOCUMENTATION = """
module: driver
short_description: Install the driver packages that driver_info chose, and keep apt on their branch
description: Install the driver packages that driver_info chose, and keep apt on their branch.
author: wslcuda maintainers
options:
  choice:
    description: As driver_info returns it.
    type: dict
    required: true
  approved:
    description: The packages that may be removed. By default those of the choice.
    type: list
    elements: str
"""

OPTIONS = {
    "choice": {"type": "dict", "required": True},
    "approved": {"type": "list", "elements": "str"},
}


def work(options: Json, check: bool) -> Json:
    choice = options["choice"]
    done = {"reboot_due": True} if check else driver.install(choice, options["approved"])
    return {**done, "added": choice["packages"], "removed": choice["removals"]}


if __name__ == "__main__":
    entry.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
