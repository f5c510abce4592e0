#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.apt import dpkg_repair
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: dpkg_repair
short_description: Finish what dpkg was doing when it was cut short
description:
  - Removes the packages that dpkg had begun to remove, configures the rest, and installs
    what those lack. Needs root.
  - It serves the role C(wslcuda.gpu.dpkg_repair).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.network
"""

RETURN = """
added:
  description: The work that was unfinished.
  returned: when there is work
  type: list
  elements: str
log:
  description: The output of dpkg and apt.
  returned: when there is work
  type: str
"""

OPTIONS = {
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), dpkg_repair.run_task)
