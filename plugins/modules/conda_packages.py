#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import conda_packages

DOCUMENTATION = """
module: conda_packages
short_description: Keep the packages that only conda has in the owner's home
description: >-
  Takes them from conda-forge with micromamba, into a folder of C(~/.local/share/wslcuda).
  Run it as the owner. It serves the role C(wslcuda.gpu.conda_packages).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, conda_packages.run_task)
