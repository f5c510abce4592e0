#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.nvidia import driver
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver
short_description: Install the driver packages that driver_info chose, and keep apt on
  their branch
description:
  - Fails before any change if GPU jobs are running, or if apt no longer agrees with the
    choice. Needs root.
  - It serves the role C(wslcuda.gpu.driver).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.approved
  - wslcuda.gpu.common.network
options:
  choice:
    description: What the module driver_info has chosen.
    type: dict
    required: true
"""

RETURN = """
added:
  description: The packages of the choice.
  returned: success
  type: list
  elements: str
removed:
  description: The packages that the choice removes.
  returned: success
  type: list
  elements: str
reboot_due:
  description: Whether the new driver needs a reboot. In check mode it is true.
  returned: success
  type: bool
nouveau:
  description: The C(path) and C(text) of the file that blacklists nouveau, for the role
    to write.
  returned: success
  type: dict
log:
  description: The output of apt.
  returned: outside check mode
  type: str
"""

OPTIONS = {
    "choice": {"type": "dict", "required": True},
    "approved": {"type": "list", "elements": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), driver.run_task)
