#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks import stack_checks
from ..module_utils.rpc import dispatch

DOCUMENTATION = """
module: verify
short_description: Run real code to prove a toolkit and an environment
description:
  - Compiles a CUDA program, imports torch and its companions, and compares each GPU's
    results with the CPU's. It fails if a check fails, and is skipped in check mode. Run
    it as the environment's owner.
  - It serves the role C(wslcuda.gpu.verify).
extends_documentation_fragment:
  - wslcuda.gpu.common
options:
  cuda:
    description: The CUDA series. Needed unless the GPU is Apple's.
    type: str
  extra_toolkits:
    description: Further series, each with the compute capabilities that its nvcc compiles
      for.
    type: dict
    default: {}
  cudnn:
    description: The major version of a cuDNN to check.
    type: int
  libtorch:
    description: The folder of a libtorch to check.
    type: str
  conda:
    description: The prefix of a conda environment to check, in place of a venv.
    type: str
  mps:
    description: Whether the GPU is Apple's.
    type: bool
    default: false
  toolkit:
    description: Whether there is a toolkit to check.
    type: bool
    default: true
  venv:
    description: The environment to check. ~ is the owner's home.
    type: str
  packages:
    description: The versions that must import from it.
    type: dict
    default: {}
  imports:
    description: Further packages, each of which must import, and have what it requires.
    type: list
    elements: str
    default: []
  containers:
    description: The engines, of docker and podman, in whose container cuInit is called.
    type: list
    elements: str
    choices: [docker, podman]
    default: []
  capabilities:
    description: The compute capability of each GPU.
    type: list
    elements: str
    default: []
  cuda_home:
    description: The toolkit's folder, if that is not the system's. ~ is the owner's home.
    type: str
  arch_list:
    description: The compute capabilities that nvcc compiles for.
    type: list
    elements: str
    default: []
  gpu:
    description: Whether to run code on the GPUs. If false, those checks are not-run.
    type: bool
    default: true
  accepts_limits:
    description: Whether a check that meets a known limit of this CUDA is not-run. Else it fails.
    type: bool
    default: true
  devices:
    description: The GPUs to run code on, as nvidia-smi numbers them. By default all.
    type: list
    elements: int
    default: []
"""

RETURN = """
checks:
  description: Each check's C(name), C(detail) and C(result), which is C(passed), C(failed)
    or C(not-run).
  returned: once the checks have run
  type: list
  elements: dict
"""

OPTIONS = {
    "cuda": {"type": "str"},
    "extra_toolkits": {"type": "dict", "default": {}},
    "cudnn": {"type": "int"},
    "libtorch": {"type": "str"},
    "conda": {"type": "str"},
    "mps": {"type": "bool", "default": False},
    "toolkit": {"type": "bool", "default": True},
    "venv": {"type": "str"},
    "packages": {"type": "dict", "default": {}},
    "imports": {"type": "list", "elements": "str", "default": []},
    "containers": {
        "type": "list",
        "elements": "str",
        "choices": ["docker", "podman"],
        "default": [],
    },
    "capabilities": {"type": "list", "elements": "str", "default": []},
    "cuda_home": {"type": "str"},
    "arch_list": {"type": "list", "elements": "str", "default": []},
    "gpu": {"type": "bool", "default": True},
    "accepts_limits": {"type": "bool", "default": True},
    "devices": {"type": "list", "elements": "int", "default": []},
}


if __name__ == "__main__":
    dispatch.run_module(
        AnsibleModule(OPTIONS, supports_check_mode=True), stack_checks.converge, only_reads=True
    )
