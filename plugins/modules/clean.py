#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.rpc import dispatch
from ..module_utils.space import cleaning

DOCUMENTATION = """
module: clean
short_description: Delete NVIDIA's downloaded debs, and the system's backups of earlier runs
description:
  - Needs root.
  - It serves the role C(wslcuda.gpu.clean).
extends_documentation_fragment:
  - wslcuda.gpu.common
options:
  runs:
    description: The runs whose backups go, by their names in the journal.
    type: list
    elements: str
    default: []
"""

RETURN = """
removed:
  description: What has changed.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {"runs": {"type": "list", "elements": "str", "default": []}}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), cleaning.clean_system)
