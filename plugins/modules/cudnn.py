#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import cudnn
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: cudnn
short_description: Install the cuDNN that matches a toolkit
description: >-
  Reads NVIDIA's repository for this one install, and adds no source to the host. Needs root. It
  serves the role C(wslcuda.gpu.cudnn).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, cudnn.run_task)
