#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import home_toolkit

DOCUMENTATION = """
module: home_toolkit
short_description: Keep a CUDA toolkit in the owner's home
description: >-
  Makes it out of sight and renames it into C(~/.local/share/wslcuda/cuda-X.Y), so a failure leaves
  no half of one. Run it as the owner. It serves the role C(wslcuda.gpu.home_toolkit).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, home_toolkit.run_task)
