#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import checks, entry

DOCUMENTATION = """
module: verify
short_description: Run real code to prove a toolkit and an environment
description: For the role verify, whose README describes what it takes.
author: wslcuda maintainers
"""

OPTIONS = {
    "cuda": {"type": "str"},
    "extra_toolkits": {"type": "dict", "default": {}},
    "cudnn": {"type": "int"},
    "libtorch": {"type": "str"},
    "conda": {"type": "str"},
    "mps": {"type": "bool", "default": False},
    "toolkit": {"type": "bool", "default": True},
    "venv": {"type": "str"},
    "packages": {"type": "dict", "default": {}},
    "capabilities": {"type": "list", "elements": "str", "default": []},
    "arch_list": {"type": "list", "elements": "str", "default": []},
    "gpu": {"type": "bool", "default": True},
    "devices": {"type": "list", "elements": "int", "default": []},
}


if __name__ == "__main__":
    entry.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), checks.converge)
