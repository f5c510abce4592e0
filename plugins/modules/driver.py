#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import driver
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver
short_description: Install the driver packages that driver_info chose, and keep apt on their branch
description: >-
  Fails before any change if GPU jobs are running, or if apt no longer agrees with the choice. Needs
  root. It serves the role C(wslcuda.gpu.driver).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, driver.run_task)
