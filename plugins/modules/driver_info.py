#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import driver
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver_info
short_description: Tell which driver packages a host needs, by simulating the install
description: >-
  Keeps an installed driver that will do. Otherwise it simulates the install in a scratch copy of
  apt. Changes nothing. It serves the role C(wslcuda.gpu.driver).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, driver.run_info_task, only_reads=True)
