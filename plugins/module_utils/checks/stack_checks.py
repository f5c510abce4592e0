"""Prove a stack by running it. Each check is passed, failed or not-run, never assumed."""

import os
import re
import shutil
import tempfile
from typing import Dict, List

from ..base import layout, shell, system
from ..base.problem import Json
from ..envs import conda, interpreter, venv_files
from ..nvidia import toolkit_state
from ..nvidia.nvidia_smi import WSL_LIB
from . import check_runner, library_checks
from .library_checks import run_command
from .torch_checks import Failed, NotRun, format_sm, run_check

# The environment has to know these by itself, as it must in a notebook kernel.
_NOT_INHERITED = (venv_files.MARKER, "CUDA_HOME", "CUDA_PATH", "CC", "CXX", "TORCH_CUDA_ARCH_LIST")

_PROGRAM = r"""
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

#define TRY(call) if (cudaError_t e = (call)) { std::puts(cudaGetErrorString(e)); return 1; }

int main() {
    const int size = 256;
    int count = 0;
    TRY(cudaGetDeviceCount(&count));
    for (int gpu = 0; gpu < count; gpu++) {
        int *remote;
        std::vector<int> local(size);
        TRY(cudaSetDevice(gpu));
        TRY(cudaMalloc(&remote, size * sizeof(int)));
        square<<<1, size>>>(remote);
        TRY(cudaGetLastError());
        TRY(cudaMemcpy(local.data(), remote, size * sizeof(int), cudaMemcpyDeviceToHost));
        for (int i = 0; i < size; i++)
            if (local[i] != i * i) { std::printf("wrong result on GPU %d\n", gpu); return 1; }
    }
    std::printf("right result on %d GPU(s)\n", count);
    return count == 0;
}
"""


def converge(options: Json, check: bool) -> Json:
    """`options` are those of the module `verify`."""
    if check:
        return {"checks": [], "skipped": True, "msg": "Check mode has installed nothing to verify."}
    owner = system.find_caller()
    paths = {
        k: system.expand_path(options[k], owner)
        for k in ("venv", "libtorch", "conda")
        if options[k]
    }
    for series in filter(None, [options["cuda"], *options["extra_toolkits"]]):
        system.require_series(series)
    results = run(
        {**options, **paths, **(_describe_conda(paths["conda"]) if options["conda"] else {})}
    )
    failures = [
        f"{each['name']}: {each['detail']}" for each in results if each["result"] == "failed"
    ]
    return {"checks": results, "failed": bool(failures), "msg": "; ".join(failures)}


def run(wanted: Json) -> List[Dict[str, str]]:
    """For an environment that is not ours, `wanted` also has `python`, `cuda_home`, `variables`."""
    cuda_home = toolkit_state.get_home(wanted["cuda"]) if wanted.get("toolkit") else None
    wanted = {"cuda_home": cuda_home, "python": None, "extension": False, "model": None, **wanted}
    with tempfile.TemporaryDirectory(
        prefix="wslcuda-check-", dir=_find_runnable_folder()
    ) as folder:
        found = [] if wanted.get("mps") else _run_toolkit_checks(wanted, "nvcc", folder)
        for series, arch_list in wanted.get("extra_toolkits", {}).items():
            own = {
                "cuda": series,
                "cuda_home": toolkit_state.get_home(series),
                "arch_list": arch_list,
            }
            found += _run_toolkit_checks({**wanted, **own, "venv": None}, "nvcc " + series, folder)
        found += library_checks.run(wanted, _build_environment(wanted), folder)
        return found + (_run_environment_checks(wanted, folder) if wanted["venv"] else [])


def _describe_conda(prefix: str) -> Json:
    own = {"cuda_home": prefix} if os.path.exists(prefix + "/bin/nvcc") else {}
    variables = conda.read_activated_environment(prefix)
    return {"venv": prefix, "python": layout.get_python(prefix), "variables": variables, **own}


def _build_environment(wanted: Json) -> Dict[str, str]:
    # nvidia-smi counts in the order of the bus; CUDA would put the fastest first.
    chosen = {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, wanted["devices"])),
    }
    if wanted["python"]:
        return {
            **interpreter.build_user_environment(),
            **wanted["variables"],
            **(chosen if wanted["devices"] else {}),
        }
    inherited = shell.build_environment(chosen if wanted["devices"] else None)
    return {name: value for name, value in inherited.items() if name not in _NOT_INHERITED}


def _run_toolkit_checks(wanted: Json, name: str, parent: str) -> List[Dict[str, str]]:
    env, folder = _build_environment(wanted), tempfile.mkdtemp(dir=parent)
    # An nvcc that has its own links has to compile without the environment's help.
    has_own_gcc = os.path.exists(f"{wanted['cuda_home']}/nvvm/bin/gcc")
    if wanted["venv"] and system.IS_LINUX and not has_own_gcc:
        env["PATH"] = (
            f"{wanted['venv']}/{venv_files.COMPILERS}:{env.get('PATH', shell.SYSTEM_PATH)}"
        )

    def nvcc() -> str:
        if not wanted["cuda_home"]:
            raise NotRun("there is no toolkit")
        return f"{wanted['cuda_home']}/bin/nvcc"

    def version() -> str:
        match = re.search(r"release ([\d.]+), V(\S+)", run_command([nvcc(), "--version"], env))
        if match is None or match.group(1) != wanted["cuda"]:
            raise Failed(f"nvcc is {match.group(1) if match else 'unknown'}, not {wanted['cuda']}")
        return match.group(2)

    def compile_program() -> str:
        _require_host_compiler(nvcc())
        with open(folder + "/check.cu", "w", encoding="ascii") as file:
            file.write(_PROGRAM)
        targets = [format_sm(arch) for arch in wanted["arch_list"]]
        flags = [f"-gencode=arch=compute_{each[3:]},code={each}" for each in targets]
        run_command([nvcc(), *flags, "-o", "check", "check.cu"], env, folder)
        return "compiled and linked for " + (", ".join(targets) or "nvcc's default")

    def run_program() -> str:
        if not wanted["gpu"]:
            raise NotRun("GPU checks are off")
        if not shutil.which("check", path=folder):
            raise NotRun("nothing was compiled")
        return run_command([folder + "/check"], env)

    return [
        run_check(name + " version", version),
        run_check(name + " compiles", compile_program),
        run_check(name + " program on GPU", run_program),
    ]


def _require_host_compiler(nvcc: str) -> None:
    if os.name == "nt" and not shutil.which("cl"):
        raise NotRun(f"{nvcc} needs cl.exe; run this in a Developer Command Prompt")


def _find_runnable_folder() -> str:
    """Hardened hosts mount /tmp noexec."""
    temporary = tempfile.gettempdir()
    is_noexec = system.IS_LINUX and os.statvfs(temporary).f_flag & os.ST_NOEXEC
    return os.path.expanduser("~") if is_noexec else temporary


def _run_environment_checks(wanted: Json, folder: str) -> List[Dict[str, str]]:
    python = [wanted["python"]] if wanted["python"] else [layout.get_python(wanted["venv"]), "-I"]
    env = _build_environment(wanted)
    if os.path.isdir(WSL_LIB):  # As in a login shell: triton looks for libcuda.so along PATH.
        env["PATH"] = f"{env.get('PATH', shell.SYSTEM_PATH)}:{WSL_LIB}"
    told = {**wanted, "variables": None, "build_folder": folder}
    return check_runner.run(python, told, env, folder)
