#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.net import network
from ..module_utils.nvidia import repository_key
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: repository_key
short_description: Choose NVIDIA's repository for a CUDA series and install its pinned
  key
description:
  - The key must have the pinned fingerprint. The module returns the sources and pins
    for the role to write, and first saves any file that those replace. Needs root.
  - It serves the role C(wslcuda.gpu.cuda_repo).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.fingerprint
  - wslcuda.gpu.common.mirror
  - wslcuda.gpu.common.network
options:
  cuda:
    description: The CUDA series that the repository must have. Leave it out for the distro's
      own.
    type: str
  extra:
    description: The series of further toolkits, which may need other repositories.
    type: list
    elements: str
    default: []
  lenders:
    description: For each series that its own repository lacks, the one to borrow it from,
      such as ubuntu2204.
    type: dict
    default: {}
  installer:
    description: A cuda-repo-...-local package to take the first series from, as a file
      on the host or a URL.
    type: str
  installer_sha256:
    description: That package's sha256.
    type: str
"""

RETURN = """
added:
  description: The keys that were missing.
  returned: success
  type: list
  elements: str
files:
  description: The sources and pins to write, each with its C(path) and C(text).
  returned: success
  type: list
  elements: dict
sources:
  description: The path of each repository's source file.
  returned: success
  type: list
  elements: str
"""

OPTIONS = {
    "cuda": {"type": "str"},
    "extra": {"type": "list", "elements": "str", "default": []},
    "lenders": {"type": "dict", "default": {}},
    "installer": {"type": "str"},
    "installer_sha256": {"type": "str"},
    "mirror": {"type": "str"},
    "fingerprint": {"type": "str"},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), repository_key.run_task)
