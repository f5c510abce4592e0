#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import conda
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: conda
short_description: Keep a conda environment with packages from conda-forge
description:
  - Runs the user's own conda, mamba or micromamba, pins torch in C(conda-meta/pinned),
    and installs further packages with pip. Run it as the environment's owner.
  - It serves the role C(wslcuda.gpu.conda).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.approved
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.pypi_mirror
options:
  prefix:
    description: The environment's name or prefix. ~ is the owner's home.
    type: str
    required: true
  specs:
    description: Each NAME, NAME=VERSION or NAME=VERSION=BUILD, such as pytorch=2.5.1=cuda*.
    type: list
    elements: str
    required: true
  cuda:
    description: The CUDA that conda is to take the driver for.
    type: str
    required: true
  additions:
    description: Further packages for pip, as in a requirements file.
    type: list
    elements: str
    default: []
  sources:
    description: Where those come from, with the keys of the module environment's C(resolution).
    type: dict
    default: {}
"""

RETURN = """
added:
  description: The packages, links and pins that were missing.
  returned: success
  type: list
  elements: str
log:
  description: The output of conda and pip.
  returned: after a change
  type: str
"""

OPTIONS = {
    "prefix": {"type": "str", "required": True},
    "specs": {"type": "list", "elements": "str", "required": True},
    "cuda": {"type": "str", "required": True},
    "approved": {"type": "list", "elements": "str"},
    "additions": {"type": "list", "elements": "str", "default": []},
    "sources": {"type": "dict", "default": {}},
    "pypi_mirror": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), conda.converge)
