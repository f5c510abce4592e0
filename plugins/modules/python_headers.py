#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import python_headers

DOCUMENTATION = """
module: python_headers
short_description: Keep a Python's headers in the owner's home
description:
  - Takes them from conda-forge's package of that version, into
    C(~/.local/share/wslcuda/python-X.Y). Run it as the owner.
  - It serves the role C(wslcuda.gpu.python_headers).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.store
options:
  python:
    description: The version, as a quoted X.Y.
    type: str
    required: true
"""

RETURN = """
added:
  description: The folder.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {
    "python": {"type": "str", "required": True},
    "packages": {"type": "list", "elements": "dict", "default": []},
    "pins": {"type": "dict", "default": {}},
    "conda_channel": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), python_headers.run_task)
