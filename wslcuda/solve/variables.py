"""Name the variables without which a sound stack fails on this machine."""

from wslcuda.machine.model import Machine
from wslcuda.results import Stack
from wslcuda.target.base.system import parse_version

# NVIDIA/nccl#1653: with two GPUs under WSL, NCCL ends in "Cuda failure 999" without these.
_NCCL_UNDER_WSL = {"NCCL_P2P_DISABLE": "1", "NCCL_CUMEM_ENABLE": "0", "NCCL_CUMEM_HOST_ENABLE": "0"}
# Up to torch 2.9, triton's ptxas is at most CUDA 12.8's, which does not know these.
_NEWER_THAN_TRITON = ("10.3", "11.0", "12.1")
_FIRST_DRIVER_FOR_CUDA_12 = (525,)


def list_needed(stack: Stack, machine: Machine) -> dict[str, str]:
    variables = dict(_NCCL_UNDER_WSL) if machine.system.wsl and len(machine.gpus) > 1 else {}
    if stack.cuda_home and needs_toolkits_ptxas(stack, machine):
        variables["TRITON_PTXAS_PATH"] = stack.cuda_home + "/bin/ptxas"
    return variables


def needs_toolkits_ptxas(stack: Stack, machine: Machine) -> bool:
    """Tell whether the ptxas in triton's wheel writes code that this driver or GPU cannot load."""
    release = parse_version(stack.packages.get("torch", "").partition("+")[0])[:2]
    is_driver_old = (
        machine.driver and parse_version(machine.driver.version) < _FIRST_DRIVER_FOR_CUDA_12
    )
    is_gpu_new = any(gpu.capability in _NEWER_THAN_TRITON for gpu in machine.gpus)
    return release >= (2, 0) and bool(is_driver_old or (is_gpu_new and release < (2, 10)))
