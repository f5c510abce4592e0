#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.apt import dpkg_repair
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: dpkg_repair
short_description: Finish what dpkg was doing when it was cut short
description: >-
  Removes the packages that dpkg had begun to remove, configures the rest, and installs what those
  lack. Needs root. It serves the role C(wslcuda.gpu.dpkg_repair).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, dpkg_repair.run_task)
