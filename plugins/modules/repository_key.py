#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import repository_key
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: repository_key
short_description: Choose NVIDIA's repository for a CUDA series and install its pinned key
description: >-
  The key must have the pinned fingerprint. It returns the C(repositories) and the C(driver_pin) for
  the role to write, and first saves any file that those replace. Needs root. It serves the role
  C(wslcuda.gpu.cuda_repo).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, repository_key.run_task)
