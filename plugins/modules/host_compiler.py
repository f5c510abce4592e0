#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import host_compiler

DOCUMENTATION = """
module: host_compiler
short_description: Link a toolkit's nvcc to a gcc that it can compile with
description: >-
  Takes the distro's gcc where that serves. Elsewhere it unpacks conda-forge's, with the headers of
  an older glibc. Run it as root, or with C(in_home) as the owner. It serves the role
  C(wslcuda.gpu.host_compiler).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, host_compiler.run_task)
