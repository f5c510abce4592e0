#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.nvidia import toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: toolkit
short_description: Install or mend a CUDA toolkit and a gcc that its nvcc accepts
description: It serves the role cuda_toolkit.
author: wslcuda maintainers
options:
  versions:
    description: Packages to install in exactly these versions, as in a lock file.
      None is downgraded.
    type: dict
    default: {}
  cuda:
    description: The CUDA series.
    type: str
    required: true
  selection:
    description: The packages that a plan chose. Without it, the role asks apt.
    type: dict
  extra:
    description: Whether it is a further toolkit, which leaves the default as it is.
    type: bool
    default: false
  avoid:
    description: Packages that must not be installed, such as those that a purge has
      just removed.
    type: list
    elements: str
    default: []
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "versions": {"type": "dict", "default": {}},
    "cuda": {"type": "str", "required": True},
    "selection": {"type": "dict"},
    "extra": {"type": "bool", "default": False},
    "avoid": {"type": "list", "elements": "str", "default": []},
}


def work(options: Json, check: bool) -> Json:
    series = system.require_series(options["cuda"])
    return toolkit.converge(series, options, check)


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
