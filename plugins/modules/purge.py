#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.nvidia import purge
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: purge
short_description: Remove conflicting NVIDIA packages, sources and keys
description:
  - Packages go by exact name, with no autoremove. Each edited file is saved first. Needs
    root.
  - It serves the role C(wslcuda.gpu.purge).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.approved
  - wslcuda.gpu.common.mirror
options:
  mode:
    description: With all, every toolkit but the wanted ones goes too.
    type: str
    default: conflicts
    choices:
      - conflicts
      - all
      - none
  keep:
    description: 'The wanted CUDA series. Give them when cuda_repo follows: the source
      that it writes is then spared, and every double of it goes.'
    type: list
    elements: str
    default: []
  local_installer:
    description: Whether the first series comes from a local installer, so that no network
      source is spared for it.
    type: bool
    default: false
  retired_keys:
    description: Fingerprints to take out of apt's global trust, besides NVIDIA's retired
      7fa2af80.
    type: list
    elements: str
    default: []
"""

RETURN = """
removed:
  description: The sources, keys, packages and folders that were removed.
  returned: success
  type: list
  elements: str
packages:
  description: The packages alone, with those that depended on them.
  returned: success
  type: list
  elements: str
saved_in:
  description: The folder with the saved copies, or null.
  returned: success
  type: str
log:
  description: The output of apt.
  returned: success
  type: str
"""

OPTIONS = {
    "mode": {"type": "str", "default": "conflicts", "choices": ["conflicts", "all", "none"]},
    "keep": {"type": "list", "elements": "str", "default": []},
    "mirror": {"type": "str"},
    "local_installer": {"type": "bool", "default": False},
    "retired_keys": {"type": "list", "elements": "str", "default": []},
    "approved": {"type": "list", "elements": "str"},
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), purge.run_task)
