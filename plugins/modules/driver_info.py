#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.nvidia import driver
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver_info
short_description: Tell which driver packages a host needs, by simulating the install
description:
  - Keeps an installed driver that will do. Otherwise it simulates the install in a scratch
    copy of apt. Changes nothing.
  - It serves the role C(wslcuda.gpu.driver).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.fingerprint
  - wslcuda.gpu.common.mirror
  - wslcuda.gpu.common.network
options:
  oldest:
    description: The oldest branch that will do.
    type: int
    required: true
  flavour:
    description: The kernel module. Blackwell needs open, and Volta and older need proprietary.
      auto, for the cards between, prefers open from branch 560.
    type: str
    choices:
      - auto
      - open
      - proprietary
    required: true
  newest:
    description: The newest branch that will do. Maxwell to Volta end at 580, Kepler at
      470.
    type: int
"""

RETURN = """
version:
  description: The version of the driver that the host will have.
  returned: success
  type: str
choice:
  description: The packages to install and remove, for M(wslcuda.gpu.driver). Null if
    the installed driver will do.
  returned: success
  type: dict
repository:
  description: NVIDIA's repository for this distro, if the role has to add it, and else
    null.
  returned: success
  type: dict
reboot_due:
  description: Whether a driver that is installed already waits for a reboot.
  returned: success
  type: bool
"""

OPTIONS = {
    "oldest": {"type": "int", "required": True},
    "newest": {"type": "int"},
    "flavour": {"type": "str", "choices": ["auto", "open", "proprietary"], "required": True},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule(OPTIONS, supports_check_mode=True), driver.run_info_task, only_reads=True
    )
