#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.problem import Json
from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: default_toolkit
short_description: Point /usr/local/cuda at a toolkit that is installed
description: It serves the role cuda_default.
author: wslcuda maintainers
options:
  cuda:
    description: The CUDA series.
    type: str
    required: true
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
}


def work(options: Json, check: bool) -> Json:
    return toolkit.choose_default(system.require_series(options["cuda"]), check)


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
