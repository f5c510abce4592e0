#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import purge
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: purge
short_description: Remove conflicting NVIDIA packages, sources and keys
description: >-
  Packages go by exact name, with no autoremove. Each edited file is saved first. Needs root. It
  serves the role C(wslcuda.gpu.purge).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, purge.run_task)
