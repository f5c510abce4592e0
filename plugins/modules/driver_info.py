#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import driver, entry, network
from ..module_utils.problem import Json

DOCUMENTATION = """
module: driver_info
short_description: Tell which driver packages a host needs, from a rehearsal in a scratch apt
description: For the role driver, whose README describes what it takes.
author: wslcuda maintainers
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
