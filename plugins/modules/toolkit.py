#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, network, system, toolkit
from ..module_utils.problem import Json

DOCUMENTATION = """
module: toolkit
short_description: Install or mend a CUDA toolkit and a gcc that its nvcc accepts
description: For the role cuda_toolkit, whose README describes what it takes.
author: wslcuda maintainers
"""

OPTIONS = {
    "versions": {"type": "dict", "default": {}},
    "cuda": {"type": "str", "required": True},
    "selection": {"type": "dict"},
    "extra": {"type": "bool", "default": False},
    "avoid": {"type": "list", "elements": "str", "default": []},
}


def work(options: Json, check: bool) -> Json:
    series = system.checked_series(options["cuda"])
    return toolkit.converge(series, options, check)


if __name__ == "__main__":
    entry.run_module(AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work)
