#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import conda
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: conda
short_description: Keep a conda environment with packages from conda-forge
description: It serves the role conda.
author: wslcuda maintainers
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
  approved:
    description: The packages that a plan showed. If conda would replace any other,
      the role stops.
    type: list
    elements: str
  additions:
    description: Further packages for pip, as in a requirements file.
    type: list
    elements: str
    default: []
  pypi_mirror:
    description: Stands for PyPI's simple index.
    type: str
  network:
    description: The proxies, certificates and logins, as the CLI encodes them.
    type: str
"""

OPTIONS = {
    "prefix": {"type": "str", "required": True},
    "specs": {"type": "list", "elements": "str", "required": True},
    "cuda": {"type": "str", "required": True},
    "approved": {"type": "list", "elements": "str"},
    "additions": {"type": "list", "elements": "str", "default": []},
    "pypi_mirror": {"type": "str"},
}


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), conda.converge
    )
