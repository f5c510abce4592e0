#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.state import created_folders

DOCUMENTATION = """
module: undo_folder
short_description: Take back a folder that one wslcuda up made
description: >-
  Removes a conda environment or a libtorch, and moves an earlier one back. A folder in which a file
  has changed since is left. Run it as the folder's owner. It serves the role C(wslcuda.gpu.undo).
extends_documentation_fragment: wslcuda.gpu.common
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, created_folders.run_task)
