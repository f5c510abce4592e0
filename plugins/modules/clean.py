#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.space import cleaning

DOCUMENTATION = """
module: clean
short_description: Delete NVIDIA's downloaded debs, and the system's backups of earlier runs
description: >-
  Needs root. It serves the role C(wslcuda.gpu.clean).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, cleaning.clean_system)
