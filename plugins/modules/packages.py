#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, packages
from ..module_utils.problem import Json

DOCUMENTATION = """
module: packages
short_description: Install packages without python3-apt, removing nothing and bringing no driver
description: Install packages without python3-apt, removing nothing and bringing no driver.
author: wslcuda maintainers
options:
  names:
    description: Exact package names.
    type: list
    elements: str
    required: true
"""

OPTIONS = {
    "names": {"type": "list", "elements": "str", "required": True},
}


def work(options: Json, check: bool) -> Json:
    return packages.install(options["names"], check)


if __name__ == "__main__":
    entry.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
