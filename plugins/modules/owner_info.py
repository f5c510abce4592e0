#!/usr/bin/python
from typing import Optional

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import system
from ..module_utils.base.typed import TypedDict
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: owner_info
short_description: Tell who owns the environment, and whether Ansible runs as that user
description: >-
  The roles become the owner only if Ansible is not logged in as that user. Changes nothing.
extends_documentation_fragment: wslcuda.gpu.common
"""


class Options(TypedDict):
    user: Optional[str]


class Result(TypedDict):
    owner: system.Owner


def run_task(options: Options, check: bool) -> Result:
    return {"owner": system.find_owner(options["user"])}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, run_task, only_reads=True)
