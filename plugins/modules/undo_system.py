#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.rpc import dispatch
from ..module_utils.undo import undo_system

DOCUMENTATION = """
module: undo_system
short_description: Take back what one wslcuda up did to the system
description: It serves the role undo.
author: wslcuda maintainers
options:
  run:
    description: The run's name, that of its folder in the journal.
    type: str
    required: true
  approved:
    description: The packages that a plan showed. If apt would remove any other, the
      role stops.
    type: list
    elements: str
  given_up:
    description: The uses of the toolkit that a plan has given up. If it has any other, it stays.
    type: list
    elements: str
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "approved": {"type": "list", "elements": "str"},
    "given_up": {"type": "list", "elements": "str"},
}


def work(options: Json, check: bool) -> Json:
    return undo_system.converge(options["run"], options["approved"], check, options["given_up"])


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
