#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.nvidia import driver
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver
short_description: Install the driver packages that driver_info chose, and keep apt on their branch
description: It serves the role driver.
author: wslcuda maintainers
options:
  choice:
    description: What the module driver_info has chosen.
    type: dict
    required: true
  approved:
    description: If given, the role fails rather than remove a package that is not
      in this list.
    type: list
    elements: str
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "choice": {"type": "dict", "required": True},
    "approved": {"type": "list", "elements": "str"},
}


def work(options: Json, check: bool) -> Json:
    choice = options["choice"]
    done = {"reboot_due": True} if check else driver.install(choice, options["approved"])
    nouveau = {"path": driver.NOUVEAU, "text": driver.NOUVEAU_TEXT}
    return {**done, "nouveau": nouveau, "added": choice["packages"], "removed": choice["removals"]}


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
