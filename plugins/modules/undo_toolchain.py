#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.undo import undo_toolchain

DOCUMENTATION = """
module: undo_toolchain
short_description: Take back the toolkit, compiler and headers that one wslcuda up unpacked
description:
  - Removes each folder of wslcuda's own that the run made and that nothing uses any more.
    Run it as root, or with O(in_home) as the owner.
  - It serves the role C(wslcuda.gpu.undo).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.run
options:
  in_home:
    description: Whether to look in the home, in place of C(/opt/wslcuda).
    type: bool
    default: false
"""

RETURN = """
removed:
  description: The folders.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {
    "run": {"type": "str", "required": True},
    "in_home": {"type": "bool", "default": False},
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), undo_toolchain.run_task)
