#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.rpc import dispatch
from ..module_utils.undo import undo_system

DOCUMENTATION = """
module: undo_system
short_description: Take back what one wslcuda up did to the system
description:
  - Restores packages, sources, keys, pins and the default toolkit from root's journal.
    Needs root.
  - It serves the role C(wslcuda.gpu.undo).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.approved
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.run
options:
  given_up:
    description: The uses of the toolkit that a plan has given up. If it has any other,
      it stays.
    type: list
    elements: str
"""

RETURN = """
added:
  description: The packages and files that were restored.
  returned: success
  type: list
  elements: str
removed:
  description: The packages and files that were removed.
  returned: success
  type: list
  elements: str
log:
  description: The output of apt.
  returned: success
  type: str
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "approved": {"type": "list", "elements": "str"},
    "given_up": {"type": "list", "elements": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), undo_system.run_task)
