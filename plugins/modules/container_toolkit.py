#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.containers import container_toolkit
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: container_toolkit
short_description: Give Docker's and Podman's containers the GPU
description: >-
  Installs NVIDIA's container toolkit without adding a source to the host. Then it merges the
  runtime into Docker's C(daemon.json), or writes a CDI file for Podman. Needs root. It serves the
  role C(wslcuda.gpu.container_toolkit).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, container_toolkit.converge)
