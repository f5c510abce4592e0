#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import entry, network, venv

DOCUMENTATION = """
module: environment
short_description: Keep a virtual environment with a matched set of torch packages
description: Keep a virtual environment with a matched set of torch packages.
author: wslcuda maintainers
extends_documentation_fragment: wslcuda.gpu.network
options:
  path:
    description: The environment's folder.
    type: str
    required: true
  python:
    description: The Python to create it with, as X.Y or a path.
    type: str
    required: true
  packages:
    description: The exact version of torch and each companion.
    type: dict
    required: true
  extras:
    description: Other packages, each NAME or NAME<VERSION.
    type: list
    elements: str
    default: []
  index_url:
    description: Where the matched set comes from. By default PyPI.
    type: str
  cuda:
    description: The series of the environment's toolkit.
    type: str
  arch_list:
    description: Compute capabilities that extensions are compiled for.
    type: list
    elements: str
    default: []
  pypi_mirror:
    description: Stands for PyPI's simple index.
    type: str
  python_mirror:
    description: Stands for uv's list of Python downloads.
    type: str
  uv:
    description: A uv to prefer.
    type: str
  wheels:
    description: Every package to install, each with its version and its sha256 hashes.
    type: dict
    default: {}
  files:
    description: By package, the version and the source, a file or a URL, of a wheel to install.
    type: dict
    default: {}
  additions:
    description: Further packages, as in a requirements file.
    type: list
    elements: str
    default: []
  installer:
    description: By default uv.
    type: str
    choices: [uv, pip]
"""

OPTIONS = {
    "wheels": {"type": "dict", "default": {}},
    "path": {"type": "str", "required": True},
    "python": {"type": "str", "required": True},
    "packages": {"type": "dict", "required": True},
    "extras": {"type": "list", "elements": "str", "default": []},
    "index_url": {"type": "str"},
    "cuda": {"type": "str"},
    "arch_list": {"type": "list", "elements": "str", "default": []},
    "pypi_mirror": {"type": "str"},
    "python_mirror": {"type": "str"},
    "uv": {"type": "str"},
    "files": {"type": "dict", "default": {}},
    "additions": {"type": "list", "elements": "str", "default": []},
    "installer": {"type": "str", "choices": ["uv", "pip"]},
}


if __name__ == "__main__":
    entry.run_module(
        AnsibleModule({**OPTIONS, **network.OPTION}, supports_check_mode=True), venv.converge
    )
