#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: default_toolkit
short_description: Point /usr/local/cuda at a toolkit that is installed
description: >-
  It uses C(update-alternatives). Outside WSL a default that is there stays, unless another
  C(is_chosen); later installs then keep that. Needs root. It serves the roles
  C(wslcuda.gpu.cuda_toolkit) and C(wslcuda.gpu.cuda_default).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, toolkit.link_default)
