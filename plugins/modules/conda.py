#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import conda, entry, network

DOCUMENTATION = """
module: conda
short_description: Keep a conda environment with packages from conda-forge
description: For the role conda, whose README describes what it takes.
author: wslcuda maintainers
"""

OPTIONS = {
    "prefix": {"type": "str", "required": True},
    "specs": {"type": "list", "elements": "str", "required": True},
    "cuda": {"type": "str", "required": True},
    "approved": {"type": "list", "elements": "str"},
    "additions": {"type": "list", "elements": "str", "default": []},
    "pypi_mirror": {"type": "str"},
}


if __name__ == "__main__":
    entry.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), conda.converge
    )
