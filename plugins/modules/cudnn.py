#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.nvidia import cudnn
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: cudnn
short_description: Install the cuDNN that matches a toolkit
description:
  - Reads NVIDIA's repository for this one install, and adds no source to the host. Needs
    root.
  - It serves the role C(wslcuda.gpu.cudnn).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.cuda
  - wslcuda.gpu.common.fingerprint
  - wslcuda.gpu.common.mirror
  - wslcuda.gpu.common.network
options:
  major:
    description: 7, 8 or 9. By default the best for that series.
    type: int
"""

RETURN = """
added:
  description: Each package installed, with its version.
  returned: when there is work
  type: list
  elements: str
log:
  description: The output of apt.
  returned: when there is work
  type: str
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
    "major": {"type": "int"},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), cudnn.run_task)
