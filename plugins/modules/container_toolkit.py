#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.containers import container_toolkit
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: container_toolkit
short_description: Give Docker's and Podman's containers the GPU
description:
  - Installs NVIDIA's container toolkit without adding a source to the host. Then it merges the
    runtime into Docker's C(daemon.json), or writes a CDI file for Podman. Needs root.
  - It serves the role C(wslcuda.gpu.container_toolkit).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.fingerprint
  - wslcuda.gpu.common.network
options:
  mirror:
    description: Stands for NVIDIA's C(.../libnvidia-container).
    type: str
  may_stop:
    description: The short ids of the containers that a restart of Docker may end.
    type: list
    elements: str
    default: []
"""

RETURN = """
added:
  description: What has changed.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
    "may_stop": {"type": "list", "elements": "str", "default": []},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule(OPTIONS, supports_check_mode=True), container_toolkit.converge
    )
