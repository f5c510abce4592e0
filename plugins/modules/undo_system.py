#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.undo import undo_system

DOCUMENTATION = """
module: undo_system
short_description: Take back what one wslcuda up did to the system
description: >-
  Restores packages, sources, keys, pins and the default toolkit from root's journal. Needs root. It
  serves the role C(wslcuda.gpu.undo).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, undo_system.run_task)
