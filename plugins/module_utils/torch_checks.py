"""The checks that run inside an environment. This file's source is sent to its Python.

Each result is printed as soon as it is known, so that a crash loses only the check that crashed.
"""

import functools
import importlib
import json
import re
import sys
from typing import Any, Callable, Dict, Iterator, List, Sequence, Tuple

PREFIX = "wslcuda-check "
_TOLERANCE = 1e-3

Check = Tuple[str, Callable[[], str]]


class Failed(Exception):
    pass


class NotRun(Exception):
    pass


def serves(kernel: str, capability: str) -> bool:
    """Compiled code runs on the same major, from its own minor up."""
    (major, minor), (gpu_major, gpu_minor) = kernel.split("."), capability.split(".")
    return major == gpu_major and int(minor) <= int(gpu_minor)


def check_import(name: str, version: str) -> str:
    found = str(importlib.import_module(name).__version__)
    # Without the variant: PyPI's wheels and relabelled ones report another than their package's.
    if not found.startswith(version.partition("+")[0]):
        raise Failed(f"{name} is {found}, not {version}")
    return found


def check_cuda_build(torch: Any, cuda: str) -> str:
    built_for = torch.version.cuda
    if not built_for:
        raise Failed("this torch is a CPU build")
    if cuda and built_for.split(".")[0] != cuda.split(".")[0]:
        raise Failed(f"this torch is built for CUDA {built_for}, not {cuda}")
    return f"built for CUDA {built_for}"


def check_cpp_extension(cuda_home: str) -> str:
    extension = importlib.import_module("torch.utils.cpp_extension")
    if not extension.is_ninja_available():
        raise Failed("it finds no ninja")
    if cuda_home and cuda_home != extension.CUDA_HOME:
        raise Failed(f"its CUDA_HOME is {extension.CUDA_HOME}, not {cuda_home}")
    return "finds ninja" + (f" and {cuda_home}" if cuda_home else "")


def check_operator(torch: Any) -> str:
    boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]])
    nms = importlib.import_module("torchvision.ops").nms
    kept = nms(boxes, torch.tensor([0.9, 0.8, 0.7]), 0.5).tolist()
    if kept != [0, 2]:
        raise Failed(f"nms kept boxes {kept}, not [0, 2]")
    return "nms gives the right boxes"


def check_kernels(torch: Any, capabilities: Sequence[str]) -> str:
    if not capabilities:
        raise NotRun("no GPU is known")
    # Unlike torch.cuda.get_arch_list(), this answers without a GPU.
    flags = torch._C._cuda_getArchFlags() or ""
    kernels = [f"{major}.{minor}" for major, minor in re.findall(r"sm_(\d+)(\d)", flags)]
    used = []
    for capability in dict.fromkeys(capabilities):
        fitting = [kernel for kernel in kernels if serves(kernel, capability)]
        if not fitting:
            raise Failed(f"no kernels for {sm(capability)}; the wheel has {flags or 'none'}")
        used.append(f"{sm(max(fitting))} serves {sm(capability)}")
    return ", ".join(used)


def sm(capability: str) -> str:
    return "sm_" + capability.replace(".", "")


def compare_with_cpu(torch: Any, device: str) -> str:
    """One of cuBLAS's kernels and some of torch's own. In float64, which TF32 does not blur."""
    numbers = torch.arange(128 * 128, dtype=torch.float64).reshape(128, 128).sin()

    def compute(matrix: Any) -> Any:
        return (matrix @ matrix.t()).tanh().sum(0).cpu()

    difference = float((compute(numbers.to(device)) - compute(numbers)).abs().max())
    if not difference <= _TOLERANCE:  # Written so that NaN fails.
        raise Failed(f"its result differs from the CPU's by {difference:g}")
    return f"agrees with the CPU to {difference:.0e}"


def check_gpu(torch: Any, index: int) -> str:
    torch.cuda.init()  # Raises with the driver's own reason, where is_available() only says no.
    if index >= torch.cuda.device_count():
        raise NotRun("CUDA does not show this GPU; see CUDA_VISIBLE_DEVICES")
    return f"{torch.cuda.get_device_name(index)} {compare_with_cpu(torch, f'cuda:{index}')}"


def checks(wanted: Dict[str, Any]) -> Iterator[Check]:
    def torch() -> Any:
        return importlib.import_module("torch")

    def gpu(index: int) -> str:
        if not wanted["gpu"]:
            raise NotRun("GPU checks are off")
        return check_gpu(torch(), index)

    for name, version in wanted["packages"].items():
        yield "import " + name, functools.partial(check_import, name, version)
    yield "CUDA build", lambda: check_cuda_build(torch(), wanted["cuda"])
    yield "import torch.utils.cpp_extension", lambda: check_cpp_extension(wanted["cuda_home"])
    if "torchvision" in wanted["packages"]:
        yield "torchvision operator", lambda: check_operator(torch())
    yield "wheel kernels", lambda: check_kernels(torch(), wanted["capabilities"])
    for index, device in enumerate(wanted["devices"] or range(len(wanted["capabilities"]) or 1)):
        yield f"torch on GPU {device}", functools.partial(gpu, index)


def outcome(name: str, check: Callable[[], str]) -> Dict[str, str]:
    try:
        result, detail = "passed", check()
    except NotRun as reason:
        result, detail = "not-run", str(reason)
    except Failed as reason:
        result, detail = "failed", str(reason)
    except Exception as error:
        result, detail = "failed", f"{type(error).__name__}: {error}".splitlines()[0]
    return {"name": name, "result": result, "detail": detail}


def main(arguments: List[str]) -> None:
    for name, check in checks(json.loads(arguments[0])):
        print("\n" + PREFIX + json.dumps(outcome(name, check)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
