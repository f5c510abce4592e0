#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, libtorch, network

DOCUMENTATION = """
module: libtorch
short_description: Keep a folder with one of libtorch's zips unpacked in it
description: For the role libtorch, whose README describes what it takes.
author: wslcuda maintainers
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
