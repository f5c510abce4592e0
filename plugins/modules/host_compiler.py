#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import host_compiler

DOCUMENTATION = """
module: host_compiler
short_description: Link a toolkit's nvcc to a gcc that it can compile with
description:
  - Takes the distro's gcc where that serves. Elsewhere it unpacks conda-forge's, with the
    headers of an older glibc. Run it as root, or with O(in_home) as the owner.
  - It serves the role C(wslcuda.gpu.host_compiler).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.cuda
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.store
options:
  in_home:
    description: Whether the toolkit is in the home. Its gcc then goes there too, and else into
      C(/opt/wslcuda).
    type: bool
    default: false
"""

RETURN = """
added:
  description: The compiler's folder, and the links that were missing.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
    "in_home": {"type": "bool", "default": False},
    "packages": {"type": "list", "elements": "dict", "default": []},
    "pins": {"type": "dict", "default": {}},
    "conda_channel": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), host_compiler.run_task)
