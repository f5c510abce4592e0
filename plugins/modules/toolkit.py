#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, network, system, toolkit
from ..module_utils.problem import Json

DOCUMENTATION = """
module: toolkit
short_description: Install or mend a CUDA toolkit and a gcc that its nvcc accepts
description: Install or mend a CUDA toolkit and a gcc that its nvcc accepts.
author: wslcuda maintainers
extends_documentation_fragment: wslcuda.gpu.network
options:
  cuda:
    description: The CUDA series.
    type: str
    required: true
  selection:
    description: The outcome of a rehearsal. Without it, apt is asked.
    type: dict
  avoid:
    description: Packages that must not be installed.
    type: list
    elements: str
    default: []
  versions:
    description: The exact version of each locked package.
    type: dict
    default: {}
  extra:
    description: Whether it goes beside the default toolkit, instead of becoming that.
    type: bool
    default: false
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
