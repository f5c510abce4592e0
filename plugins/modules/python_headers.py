#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import python_headers

DOCUMENTATION = """
module: python_headers
short_description: Keep a Python's headers in the owner's home
description: >-
  Takes them from conda-forge's package of that version, into C(~/.local/share/wslcuda/python-X.Y).
  Run it as the owner. It serves the role C(wslcuda.gpu.python_headers).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, python_headers.run_task)
