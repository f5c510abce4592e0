#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.nvidia import driver
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: driver_info
short_description: Tell which driver packages a host needs, from a rehearsal in a scratch apt
description: It serves the role driver.
author: wslcuda maintainers
options:
  oldest:
    description: The oldest branch that will do.
    type: int
    required: true
  newest:
    description: The newest branch that will do. Maxwell to Volta end at 580, Kepler
      at 470.
    type: int
  flavour:
    description: The kernel module. Blackwell needs open, and Volta and older need
      proprietary. auto, for the cards between, prefers open from branch 560.
    type: str
    choices:
      - auto
      - open
      - proprietary
    required: true
  mirror:
    description: Stands for NVIDIA's .../compute/cuda/repos.
    type: str
  fingerprint:
    description: The fingerprint to expect, for a mirror that signs with its own key.
    type: str
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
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
    return driver.simulate({**options, "key": options["fingerprint"]})


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
