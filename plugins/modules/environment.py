#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, network, venv

DOCUMENTATION = """
module: environment
short_description: Keep a virtual environment with a matched set of torch packages
description: For the role torch, whose README describes what it takes.
author: wslcuda maintainers
"""

OPTIONS = {
    "wheels": {"type": "dict", "default": {}},
    "path": {"type": "str", "required": True},
    "python": {"type": "str", "required": True},
    "packages": {"type": "dict", "required": True},
    "extras": {"type": "list", "elements": "str", "default": []},
    "index_url": {"type": "str"},
    "cuda": {"type": "str"},
    "arch_list": {"type": "list", "elements": "str", "default": []},
    "pypi_mirror": {"type": "str"},
    "python_mirror": {"type": "str"},
    "uv": {"type": "str"},
    "files": {"type": "dict", "default": {}},
    "additions": {"type": "list", "elements": "str", "default": []},
    "installer": {"type": "str", "choices": ["uv", "pip"]},
}


if __name__ == "__main__":
    entry.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), venv.converge
    )
