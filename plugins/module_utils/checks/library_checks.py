"""Prove cuDNN and libtorch by running them."""

import os
import re
import shutil
import sys
from typing import Dict, List

from ..base import files, shell, system
from ..envs import libtorch
from .torch_checks import CheckResult, Failed, NotRun, Wanted, describe_cudnn, run_check

TIMEOUT_S = 600
_CUDNN = """\
import ctypes, sys
library = ctypes.CDLL("libcudnn.so." + sys.argv[1])
print(library.cudnnGetVersion(), library.cudnnGetCudartVersion())
"""
_PROGRAM = r"""
#include <ATen/ATen.h>
#include <cstdio>
int main(int count, char **words) {
    auto ones = at::ones({8, 8}, at::TensorOptions().device(at::Device(words[1])));
    std::printf("%g\n", at::mm(ones, ones).sum().item<float>());
}
"""


def run(wanted: Wanted, env: Dict[str, str], folder: str) -> List[CheckResult]:
    results = []
    if wanted.get("cudnn"):
        results.append(run_check("cuDNN", lambda: _check_cudnn(wanted, env)))
    root, device = wanted.get("libtorch"), "mps" if wanted.get("mps") else "cuda"
    if root:
        results += [
            run_check("libtorch compiles", lambda: _compile(root, env, folder)),
            run_check("libtorch on CPU", lambda: _multiply("cpu", True, env, folder)),
            run_check("libtorch on GPU", lambda: _multiply(device, wanted["gpu"], env, folder)),
        ]
    return results


def run_command(argv: List[str], env: Dict[str, str], cwd: str = "/") -> str:
    result = shell.run(argv, env, TIMEOUT_S, cwd=cwd)
    if result.status != 0:
        raise Failed(
            "; ".join(shell.find_error_lines(result.text, 2)) or f"exit status {result.status}"
        )
    return result.out.strip()


def _check_cudnn(wanted: Wanted, env: Dict[str, str]) -> str:
    # Even for its version it loads cuBLAS, which ld.so knows only of the default toolkit.
    home = wanted["cuda_home"]
    folders = [home + "/lib64" if home else None, env.get("LD_LIBRARY_PATH")]
    env = {**env, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    try:
        output = run_command([sys.executable, "-I", "-c", _CUDNN, str(wanted["cudnn"])], env)
    except Failed as failure:
        if "libcuda.so" in str(failure) and not wanted["gpu"]:
            raise NotRun("it loads only beside a driver") from None
        raise
    version, runtime = map(int, output.split()[-2:])
    built_for = f"{runtime // 1000}.{runtime % 1000 // 10}"
    if system.parse_version(built_for)[0] != system.parse_version(wanted["cuda"] or "")[0]:
        raise Failed(f"it is built for CUDA {built_for}, not {wanted['cuda']}")
    return f"{describe_cudnn(version)} loads, and is built for CUDA {built_for}"


def _compile(root: str, env: Dict[str, str], folder: str) -> str:
    config = files.read_text(f"{root}/{libtorch.CMAKE_CONFIG}")
    if config is None:
        raise Failed(f"{root} has no {libtorch.CMAKE_CONFIG}")
    compiler = shutil.which("c++", path=env.get("PATH"))
    if os.name == "nt" or compiler is None:
        raise NotRun("there is no c++ to build with")
    if not os.path.exists(root + "/include/ATen/ATen.h"):
        raise NotRun("it has no ATen headers to build with")
    files.write(folder + "/libtorch.cpp", _PROGRAM.encode())
    release = system.parse_version(libtorch.observe(root)["version"])[:2]
    flags = [
        f"-std=c++{20 if release >= (2, 10) else 17}",
        *set(re.findall(r"-D_GLIBCXX\w+=\d", config)),
    ]
    # Nothing names a symbol of the CUDA part, which registers itself when it is loaded.
    link = ["-Wl,--no-as-needed"] if system.IS_LINUX else []
    link += ["-Xlinker", "-rpath", "-Xlinker", root + "/lib"]
    names = ["torch", "torch_cpu", "c10"] if release >= (1, 5) else ["torch", "c10"]
    link += ["-L", root + "/lib", *("-l" + name for name in names)]
    run_command(
        [compiler, *flags, "-I", root + "/include", "libtorch.cpp", "-o", "libtorch", *link],
        env,
        folder,
    )
    return "compiled and linked a C++ program"


def _multiply(device: str, may_run: bool, env: Dict[str, str], folder: str) -> str:
    if not may_run:
        raise NotRun("GPU checks are off")
    if not os.path.exists(folder + "/libtorch"):
        raise NotRun("nothing was compiled")
    output = run_command([folder + "/libtorch", device], env)
    if output != "512":
        raise Failed(f"its matrix product sums to {output}, not 512")
    return "its matrix product is right"
