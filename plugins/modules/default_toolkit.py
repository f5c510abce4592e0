#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: default_toolkit
short_description: Point /usr/local/cuda at a toolkit that is installed
description:
  - The choice is noted in C(/var/lib/wslcuda), so that later installs keep it. Needs
    root.
  - It serves the role C(wslcuda.gpu.cuda_default).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.cuda
"""

RETURN = """
added:
  description: The links that were set.
  returned: success
  type: list
  elements: str
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), toolkit.run_default_task)
