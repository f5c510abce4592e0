#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks import stack_checks
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: verify
short_description: Run real code to prove a toolkit and an environment
description: >-
  Compiles a CUDA program, imports torch and its companions, and compares each GPU's results with
  the CPU's. It fails if a check fails, and is skipped in check mode. Run it as the environment's
  owner. It serves the role C(wslcuda.gpu.verify).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, stack_checks.converge, only_reads=True)
