#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import libtorch
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: libtorch
short_description: Keep a folder with one of libtorch's zips unpacked in it
description:
  - Unpacks the zip beside the folder and renames it into place. An earlier libtorch is
    moved aside, and any other folder that is not empty is refused. Run it as the folder's
    owner.
  - It serves the role C(wslcuda.gpu.libtorch).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.network
options:
  path:
    description: The folder, which is also the prefix for CMake. ~ is the owner's home.
    type: str
    required: true
  url:
    description: The zip, as wslcuda pick --format libtorch prints it.
    type: str
    required: true
  refresh:
    description: Whether to fetch it again, as for the latest nightly.
    type: bool
    default: false
"""

RETURN = """
added:
  description: The zip and its folder, or the links that were missing.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {
    "path": {"type": "str", "required": True},
    "url": {"type": "str", "required": True},
    "refresh": {"type": "bool", "default": False},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), libtorch.converge)
