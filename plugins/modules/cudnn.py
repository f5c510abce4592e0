#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.nvidia import cudnn, repository
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: cudnn
short_description: Install the cuDNN that matches a toolkit
description: It serves the role cudnn.
author: wslcuda maintainers
options:
  cuda:
    description: The CUDA series.
    type: str
    required: true
  major:
    description: 7, 8 or 9. By default the best for that series.
    type: int
  mirror:
    description: Stands for NVIDIA's .../compute/cuda/repos.
    type: str
  fingerprint:
    description: The full fingerprint to expect, for a mirror that signs with its
      own key.
    type: str
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
    "major": {"type": "int"},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    key = options["fingerprint"] and repository.require_fingerprint(options["fingerprint"])
    return cudnn.converge(
        {**options, "cuda": system.require_series(options["cuda"]), "key": key}, check
    )


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
