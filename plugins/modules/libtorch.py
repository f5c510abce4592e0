#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import libtorch
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: libtorch
short_description: Keep a folder with one of libtorch's zips unpacked in it
description: >-
  Unpacks the zip beside the folder and renames it into place. An earlier libtorch is moved aside,
  and any other folder that is not empty is refused. Run it as the folder's owner. It serves the
  role C(wslcuda.gpu.libtorch).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, libtorch.converge)
