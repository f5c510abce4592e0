#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.apt import dpkg_repair
from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: dpkg_repair
short_description: Finish what dpkg was doing when it was cut short
description: It serves the role dpkg_repair.
author: wslcuda maintainers
options:
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS: Json = {}


def work(options: Json, check: bool) -> Json:
    return dpkg_repair.converge(check)


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
