#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import conda
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: conda
short_description: Keep a conda environment with packages from conda-forge
description: >-
  Runs the user's own conda, mamba or micromamba, pins torch in C(conda-meta/pinned), and installs
  further packages with pip. Run it as the environment's owner. It serves the role
  C(wslcuda.gpu.conda).
extends_documentation_fragment: [wslcuda.gpu.common, wslcuda.gpu.common.network]
"""

if __name__ == "__main__":
    dispatch.run_module(AnsibleModule, conda.converge)
