#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import repository_list
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: apt_list
short_description: Fetch the package list of one apt source, and fail unless apt accepts it
description: >-
  Runs C(apt-get update) for one source alone, so that a rejected signature stops the run and
  another dead source does not. It serves the role C(wslcuda.gpu.cuda_repo).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, repository_list.run_task)
