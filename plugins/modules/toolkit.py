#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: toolkit
short_description: Install or repair the packages of a CUDA toolkit, and a gcc for it
description: >-
  Installs C(cuda-X-Y) if apt can do so without a driver and without removing anything, and else
  every part that apt can. It returns those that it has C(left_out). Needs root. It serves the role
  C(wslcuda.gpu.cuda_toolkit).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, toolkit.install_packages)
