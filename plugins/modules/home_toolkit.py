#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.rpc import dispatch
from ..module_utils.toolchain import home_toolkit

DOCUMENTATION = """
module: home_toolkit
short_description: Keep a CUDA toolkit in the owner's home
description:
  - Makes it out of sight and renames it into C(~/.local/share/wslcuda/cuda-X.Y), so a
    failure leaves no half of one. Run it as the owner.
  - It serves the role C(wslcuda.gpu.home_toolkit).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.cuda
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.pypi_mirror
  - wslcuda.gpu.common.store
options:
  source:
    description: Where it comes from. By default PyPI for CUDA 13, conda-forge for 12, and
      NVIDIA's archives for 11.
    type: str
    choices: ["pypi", "conda-forge", "nvidia"]
  libraries:
    description: Whether it needs the libraries that torch's headers include. Only PyPI's toolkit
      can do without.
    type: bool
    default: true
  cuda_mirror:
    description: The URL to use in place of NVIDIA's C(.../compute/cuda/repos). The archives lie
      beside it.
    type: str
  uv:
    description: A uv to use. Without a recent one on the host, a pinned one is fetched.
    type: str
"""

RETURN = """
added:
  description: The toolkit's folder.
  returned: when there is work
  type: list
  elements: str
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
    "source": {"type": "str", "choices": ["pypi", "conda-forge", "nvidia"]},
    "libraries": {"type": "bool", "default": True},
    "cuda_mirror": {"type": "str"},
    "uv": {"type": "str"},
    "pypi_mirror": {"type": "str"},
    "packages": {"type": "list", "elements": "dict", "default": []},
    "pins": {"type": "dict", "default": {}},
    "conda_channel": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), home_toolkit.run_task)
