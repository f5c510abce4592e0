#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.problem import Json
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: owner_info
short_description: Tell who owns the environment, and whether we are that user
description: For the collection's own tasks.
author: wslcuda maintainers
options:
  user:
    description: The user to describe. By default the one that Ansible logs in as.
    type: str
"""

OPTIONS = {
    "user": {"type": "str"},
}


def work(options: Json, check: bool) -> Json:
    return {"owner": system.find_owner(options["user"])}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
