#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.undo import undo_toolchain

DOCUMENTATION = """
module: undo_toolchain
short_description: Take back the toolkit, compiler and headers that one wslcuda up unpacked
description: >-
  Removes each folder of wslcuda's own that the run made and that nothing uses any more. Run it as
  root, or with C(in_home) as the owner. It serves the role C(wslcuda.gpu.undo).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, undo_toolchain.run_task)
