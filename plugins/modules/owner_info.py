#!/usr/bin/python
from typing import Optional

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.typed import TypedDict
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: owner_info
short_description: Tell who owns the environment, and whether Ansible runs as that user
description:
  - The roles become the owner only if Ansible is not logged in as that user. Changes
    nothing.
extends_documentation_fragment:
  - wslcuda.gpu.common
options:
  user:
    description: The user to describe. By default the one that Ansible logs in as.
    type: str
"""

RETURN = """
owner:
  description: The user's C(name), C(uid), C(gid) and C(home), and C(is_caller), which
    is true if the module runs as that user.
  returned: success
  type: dict
"""

OPTIONS = {
    "user": {"type": "str"},
}


class Options(TypedDict):
    user: Optional[str]


class Result(TypedDict):
    owner: system.Owner


def run_task(options: Options, check: bool) -> Result:
    return {"owner": system.find_owner(options["user"])}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), run_task, only_reads=True)
