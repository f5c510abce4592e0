#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, libtorch, network

DOCUMENTATION = """
module: libtorch
short_description: Keep a folder with one of libtorch's zips unpacked in it
description: Keep a folder with one of libtorch's zips unpacked in it.
author: wslcuda maintainers
extends_documentation_fragment: wslcuda.gpu.network
options:
  path:
    description: The folder.
    type: str
    required: true
  url:
    description: The zip.
    type: str
    required: true
  refresh:
    description: Whether to fetch it again, as for the latest nightly.
    type: bool
    default: false
"""

OPTIONS = {
    "path": {"type": "str", "required": True},
    "url": {"type": "str", "required": True},
    "refresh": {"type": "bool", "default": False},
}


if __name__ == "__main__":
    entry.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), libtorch.converge
    )
