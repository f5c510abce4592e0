#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import cudnn, entry, network, repository, system
from ..module_utils.problem import Json

DOCUMENTATION = """
module: cudnn
short_description: Install the cuDNN that matches a toolkit
description: For the role cudnn, whose README describes what it takes.
author: wslcuda maintainers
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
