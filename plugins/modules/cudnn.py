#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import cudnn, entry, network, repository, system
from ..module_utils.problem import Json

DOCUMENTATION = """
module: cudnn
short_description: Install the cuDNN that matches a toolkit
description: Install the cuDNN that matches a toolkit.
author: wslcuda maintainers
extends_documentation_fragment: wslcuda.gpu.network
options:
  cuda:
    description: The CUDA series.
    type: str
    required: true
  major:
    description: cuDNN's major version. By default the best for that series.
    type: int
  mirror:
    description: Stands for NVIDIA's .../compute/cuda/repos.
    type: str
  fingerprint:
    description: The key to expect instead of NVIDIA's.
    type: str
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
    "major": {"type": "int"},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    key = options["fingerprint"] and repository.checked_fingerprint(options["fingerprint"])
    return cudnn.converge(
        {**options, "cuda": system.checked_series(options["cuda"]), "key": key}, check
    )


if __name__ == "__main__":
    entry.run_module(AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work)
