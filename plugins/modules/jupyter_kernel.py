#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import jupyter_kernel
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: jupyter_kernel
short_description: Register a virtual environment as a Jupyter kernel
description: >-
  The kernel has the variables of the activated environment. Run it as the owner. It serves the role
  C(wslcuda.gpu.jupyter_kernel).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, jupyter_kernel.converge)
