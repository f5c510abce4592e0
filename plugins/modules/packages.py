#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.apt import distro_packages
from ..module_utils.base.problem import Json
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: packages
short_description: Install packages without python3-apt, removing nothing and bringing no driver
description: It serves the role build_deps.
author: wslcuda maintainers
options:
  versions:
    description: The exact versions of some of those packages, as in a lock file.
      None is downgraded.
    type: dict
    default: {}
  names:
    description: The packages to install.
    type: list
    elements: str
    required: true
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "versions": {"type": "dict", "default": {}},
    "names": {"type": "list", "elements": "str", "required": True},
}


def work(options: Json, check: bool) -> Json:
    return distro_packages.install(options["names"], options["versions"], check)


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), work
    )
