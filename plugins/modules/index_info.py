#!/usr/bin/python
from typing import Optional

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base import as_user, system
from ..module_utils.base.typed import TypedDict
from ..module_utils.installers import index_config
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: index_info
short_description: Tell which indexes the owner has set pip or uv up with
description: >-
  Its result holds their logins, so give the task C(no_log). It serves the playbook
  C(wslcuda.gpu.site), and changes nothing.
extends_documentation_fragment: wslcuda.gpu.common
"""


class Options(TypedDict):
    user: Optional[str]
    venv: Optional[str]
    prefers_pip: bool


def run_task(options: Options, check: bool) -> index_config.IndexConfig:
    owner = system.find_owner(options["user"])
    venv = system.expand_path(options["venv"], owner) if options["venv"] else ""
    return as_user.call(owner, index_config.observe, options["user"], venv, options["prefers_pip"])


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, run_task, only_reads=True)
