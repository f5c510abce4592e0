#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils import checks, entry, system
from ..module_utils.problem import Json

DOCUMENTATION = """
module: verify
short_description: Run real code to prove a toolkit and an environment
description: Run real code to prove a toolkit and an environment.
author: wslcuda maintainers
options:
  cuda:
    description: The CUDA series.
    type: str
    required: true
  toolkit:
    description: Whether there is a toolkit to check.
    type: bool
    default: true
  venv:
    description: The environment to check.
    type: str
  packages:
    description: The versions that it must hold.
    type: dict
    default: {}
  capabilities:
    description: The compute capability of each GPU.
    type: list
    elements: str
    default: []
  arch_list:
    description: What nvcc compiles for.
    type: list
    elements: str
    default: []
  gpu:
    description: Whether to run code on the GPUs.
    type: bool
    default: true
  devices:
    description: The GPUs to run code on, as nvidia-smi numbers them. By default all.
    type: list
    elements: int
    default: []
"""

OPTIONS = {
    "cuda": {"type": "str", "required": True},
    "toolkit": {"type": "bool", "default": True},
    "venv": {"type": "str"},
    "packages": {"type": "dict", "default": {}},
    "capabilities": {"type": "list", "elements": "str", "default": []},
    "arch_list": {"type": "list", "elements": "str", "default": []},
    "gpu": {"type": "bool", "default": True},
    "devices": {"type": "list", "elements": "int", "default": []},
}


def work(options: Json, check: bool) -> Json:
    if check:
        return {"checks": [], "skipped": True, "msg": "Check mode has installed nothing to verify."}
    venv = options["venv"] and system.in_home(options["venv"], system.caller())
    results = checks.run({**options, "cuda": system.checked_series(options["cuda"]), "venv": venv})
    failures = [
        f"{each['name']}: {each['detail']}" for each in results if each["result"] == "failed"
    ]
    return {"checks": results, "failed": bool(failures), "msg": "; ".join(failures)}


if __name__ == "__main__":
    entry.run_module(AnsibleModule(OPTIONS, supports_check_mode=True), work)
