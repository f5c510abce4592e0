#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: nvcc_compiler
short_description: Link a toolkit's nvcc to the distro's newest gcc that it accepts
description: >-
  The links lie in the toolkit's C(nvvm/bin), where only nvcc looks. Needs root. It serves the role
  C(wslcuda.gpu.cuda_toolkit).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, toolkit.link_compiler)
