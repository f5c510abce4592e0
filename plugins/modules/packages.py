#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.apt import distro_packages
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: packages
short_description: Install packages without python3-apt, removing nothing and bringing
  no driver
description:
  - Installs those that are missing, without recommended packages. Needs root.
  - It serves the role C(wslcuda.gpu.build_deps).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.versions
options:
  names:
    description: The packages to install.
    type: list
    elements: str
    required: true
"""

RETURN = """
added:
  description: The packages that were missing.
  returned: success
  type: list
  elements: str
log:
  description: The output of apt.
  returned: after a change
  type: str
"""

OPTIONS = {
    "versions": {"type": "dict", "default": {}},
    "names": {"type": "list", "elements": "str", "required": True},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), distro_packages.run_task)
