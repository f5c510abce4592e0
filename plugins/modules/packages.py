#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.apt import distro_packages
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: packages
short_description: Install packages without python3-apt, removing nothing and bringing no driver
description: >-
  Installs those that are missing, without recommended packages. Needs root. It serves the role
  C(wslcuda.gpu.build_deps).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, distro_packages.run_task)
