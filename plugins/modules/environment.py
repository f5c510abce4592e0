#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import venv
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: environment
short_description: Keep a virtual environment with a matched set of torch packages
description: >-
  Its C(step) creates the environment, installs the exact versions, or guards them against later
  installs and sets up activation. If the install fails, the environment goes back to what it was.
  Run it as the environment's owner. It serves the role C(wslcuda.gpu.torch).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, venv.run_task)
