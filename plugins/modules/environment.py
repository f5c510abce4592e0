#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.envs import venv
from ..module_utils.net import network
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: environment
short_description: Keep a virtual environment with a matched set of torch packages
description:
  - Creates the environment if it is missing, installs the exact versions, pins them against
    later installs, and sets up activation. If the install fails, the environment goes
    back to what it was. Run it as the environment's owner.
  - It serves the role C(wslcuda.gpu.torch).
extends_documentation_fragment:
  - wslcuda.gpu.common
  - wslcuda.gpu.common.network
  - wslcuda.gpu.common.pypi_mirror
options:
  path:
    description: The environment's folder. ~ is the owner's home.
    type: str
    required: true
  python:
    description: The Python for a new environment, as a path or a quoted X.Y. uv provides
      a version that the system lacks.
    type: str
    required: true
  packages:
    description: The exact version of torch and of each companion. A companion that is
      not listed is removed.
    type: dict
    required: true
  wheels:
    description: As in a lock file, each package's version and sha256 hashes. Only these
      are then installed.
    type: dict
    default: {}
  extras:
    description: Other packages, from PyPI, each NAME or NAME<VERSION. torch needs numpy<2
      before 2.3, and setuptools<70 before 2.2.
    type: list
    elements: str
    default: []
  index_url:
    description: The index of the variant, such as https://download.pytorch.org/whl/cu117.
      By default PyPI.
    type: str
  cuda:
    description: The series of the toolkit that the environment compiles with.
    type: str
  cuda_home:
    description: The toolkit's folder, if that is not the system's. ~ is the owner's home.
    type: str
  arch_list:
    description: The compute capabilities in TORCH_CUDA_ARCH_LIST.
    type: list
    elements: str
    default: []
  python_mirror:
    description: The URL to use in place of uv's JSON list of Python downloads.
    type: str
  uv:
    description: A uv to use. Without a recent one on the host, a pinned one is fetched.
    type: str
  files:
    description: By package, a wheel to take it from, with its version and its source,
      a file on the host or a URL.
    type: dict
    default: {}
  additions:
    description: Further packages from PyPI, as in a requirements file. They cannot replace
      torch.
    type: list
    elements: str
    default: []
  resolution:
    description: What the further packages were resolved to, and where they come from.
      Its keys are C(pins), C(origins), C(hashed), C(constraints), C(overrides), C(indexes),
      C(is_lenient), C(without_pypi), C(find_links), C(as_of), C(undated), C(no_binary),
      C(only_binary), C(config_settings), C(allows_prereleases), C(without_dependencies)
      and C(note).
    type: dict
    default: {}
  addons:
    description: How to get the packages that are compiled against torch. Its keys are C(build)
      (auto, never or always), C(sources) (the version of each package that PyPI has no wheel
      of) and C(prebuilt) (by package, a wheel's C(host), C(url), C(version) and C(sha256)).
    type: dict
    default: {}
  conda_channel:
    description: The URL of conda-forge, from which Python 3.6 and 3.7 come.
    type: str
  installer:
    description: By default uv. pip downloads no Python.
    type: str
    choices:
      - uv
      - pip
"""

RETURN = """
added:
  description: The environment if it is new, and the packages, links and files that were
    missing.
  returned: success
  type: list
  elements: str
removed:
  description: Each package that was removed or replaced, with its old version.
  returned: success
  type: list
  elements: str
log:
  description: The output of uv or pip.
  returned: after a change
  type: str
"""

OPTIONS = {
    "wheels": {"type": "dict", "default": {}},
    "path": {"type": "str", "required": True},
    "python": {"type": "str", "required": True},
    "packages": {"type": "dict", "required": True},
    "extras": {"type": "list", "elements": "str", "default": []},
    "index_url": {"type": "str"},
    "cuda": {"type": "str"},
    "cuda_home": {"type": "str"},
    "arch_list": {"type": "list", "elements": "str", "default": []},
    "pypi_mirror": {"type": "str"},
    "python_mirror": {"type": "str"},
    "uv": {"type": "str"},
    "files": {"type": "dict", "default": {}},
    "additions": {"type": "list", "elements": "str", "default": []},
    "resolution": {"type": "dict", "default": {}},
    "addons": {"type": "dict", "default": {}},
    "conda_channel": {"type": "str"},
    "installer": {"type": "str", "choices": ["uv", "pip"]},
    **network.OPTION,
}


if __name__ == "__main__":
    dispatch.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), venv.converge)
