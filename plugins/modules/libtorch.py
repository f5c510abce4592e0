#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import libtorch
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: libtorch
short_description: Keep a folder with one of libtorch's zips unpacked in it
description: It serves the role libtorch.
author: wslcuda maintainers
options:
  path:
    description: The folder, which is also the prefix for CMake. ~ is the owner's
      home.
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
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "path": {"type": "str", "required": True},
    "url": {"type": "str", "required": True},
    "refresh": {"type": "bool", "default": False},
}


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), libtorch.converge
    )
