#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.space import toolkit_removal

DOCUMENTATION = """
module: remove_toolkit
short_description: Remove one CUDA toolkit's packages
description: >-
  Refuses a toolkit that an environment or a process uses. Needs root. It serves the role
  C(wslcuda.gpu.remove_toolkit).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, toolkit_removal.converge)
