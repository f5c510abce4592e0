#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: toolkit
short_description: Install or mend a CUDA toolkit and a gcc that its nvcc accepts
description:
  - Installs C(cuda-X-Y) if apt can do so without a driver and without removing anything,
    and else every part that apt can. It also links nvcc's gcc, C(/usr/local/cuda) and,
    under WSL, C(libcuda.so). Needs root.
  - It serves the role C(wslcuda.gpu.cuda_toolkit).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.cuda
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.versions
options:
  selection:
    description: The packages that a plan chose. Without it, the module asks apt.
    type: dict
  extra:
    description: Whether it is a further toolkit, which leaves the default as it is.
    type: bool
    default: false
  slim:
    description: Whether a new toolkit does without profilers, debuggers, documents and samples.
    type: bool
    default: false
  private_compiler:
    description: Whether to go on where the distro has no gcc for it, as the role
      C(wslcuda.gpu.host_compiler) follows.
    type: bool
    default: false
  avoid:
    description: Packages that must not be installed, such as those that a purge has just
      removed.
    type: list
    elements: str
    default: []
"""

RETURN = """
added:
  description: The packages and links that were missing.
  returned: success
  type: list
  elements: str
left_out:
  description: The parts that apt could not install, with the causes.
  returned: success
  type: dict
gcc:
  description: The major version of the gcc that nvcc uses, or null if none is installed
    yet.
  returned: success
  type: int
files:
  description: The files for the role to write under WSL, each with its C(path) and C(text).
  returned: success
  type: list
  elements: dict
log:
  description: The output of apt.
  returned: success
  type: str
"""

OPTIONS = {
    "versions": {"type": "dict", "default": {}},
    "cuda": {"type": "str", "required": True},
    "selection": {"type": "dict"},
    "extra": {"type": "bool", "default": False},
    "slim": {"type": "bool", "default": False},
    "private_compiler": {"type": "bool", "default": False},
    "avoid": {"type": "list", "elements": "str", "default": []},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), toolkit.run_task)
