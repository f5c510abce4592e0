#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import jupyter_kernel
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: jupyter_kernel
short_description: Register a virtual environment as a Jupyter kernel
description:
  - The kernel has the variables of the activated environment. Run it as the owner.
  - It serves the role C(wslcuda.gpu.jupyter_kernel).
extends_documentation_fragment:
  - wslcuda.gpu.common
options:
  venv:
    description: An environment that the role C(wslcuda.gpu.torch) has set up.
    type: str
    required: true
"""

RETURN = """
added:
  description: What has changed.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {"venv": {"type": "str", "required": True}}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), jupyter_kernel.converge)
