#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver_link
short_description: Let the loader find WSL's driver as libcuda.so
description: >-
  cuDNN 8 opens it by that name, which WSL's own copy does not get into the loader's cache. Needs
  root. It serves the role C(wslcuda.gpu.cuda_toolkit).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, toolkit.link_driver)
