#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import driver, entry, network
from ..module_utils.problem import Json

DOCUMENTATION = """
module: driver_info
short_description: Tell which driver packages a host needs, from a rehearsal in a scratch apt
description: Tell which driver packages a host needs, from a rehearsal in a scratch apt.
author: wslcuda maintainers
extends_documentation_fragment: wslcuda.gpu.network
options:
  oldest:
    description: The oldest branch that will do.
    type: int
    required: true
  newest:
    description: The newest branch that will do.
    type: int
  flavour:
    description: The kernel module's.
    type: str
    choices: [auto, open, proprietary]
    required: true
  mirror:
    description: Stands for NVIDIA's .../compute/cuda/repos.
    type: str
  fingerprint:
    description: The key to expect instead of NVIDIA's.
    type: str
"""

OPTIONS = {
    "oldest": {"type": "int", "required": True},
    "newest": {"type": "int"},
    "flavour": {"type": "str", "choices": ["auto", "open", "proprietary"], "required": True},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    return driver.rehearse({**options, "key": options["fingerprint"]})


if __name__ == "__main__":
    entry.run_module(AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work)
