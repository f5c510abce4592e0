"""Prove a stack by running it. Each check is passed, failed or not-run, never assumed."""

import os
import re
import shutil
import tempfile
from typing import Dict, List, Optional, cast

from ..addons import addon_notes, known
from ..base import background, distributions, layout, shell, system, tempfiles
from ..base.typed import TypedDict
from ..envs import bytecode, conda, interpreter, venv_files
from ..nvidia import toolkit_state
from ..nvidia.nvidia_smi import WSL_LIB
from . import (
    addon_checks,
    check_runner,
    earlier_proofs,
    library_checks,
    package_checks,
    project_checks,
)
from .library_checks import run_command
from .project_checks import Project
from .torch_checks import CheckResult, Failed, NotRun, Stack, Wanted, format_sm, is_busy, run_check

# The environment has to know these by itself, as it must in a notebook kernel.
_NOT_INHERITED = (
    venv_files.MARKER,
    "CUDA_HOME",
    "CUDA_PATH",
    "CC",
    "CXX",
    "CUDAHOSTCXX",
    "NVCC_CCBIN",
    "TORCH_CUDA_ARCH_LIST",
)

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


class Options(Stack):
    """These are the options of the module `verify`."""

    toolkit: bool
    cuda_home: Optional[str]
    extra_toolkits: Dict[str, List[str]]
    cudnn: Optional[int]
    libtorch: Optional[str]
    conda: Optional[str]
    imports: List[str]
    project: Optional[Project]
    containers: List[str]
    accepts_limits: bool
    proof: Optional[str]  # What tells this driver and these GPUs, if another's proof may count.


class Result(TypedDict, total=False):
    checks: List[CheckResult]
    failed: bool
    skipped: bool
    msg: str


def converge(options: Options, check: bool) -> Result:
    """Do the work of the module `verify`."""
    if check:
        return {"checks": [], "skipped": True, "msg": "Check mode has installed nothing to verify."}
    for series in filter(None, [options["cuda"], *options["extra_toolkits"]]):
        system.require_series(series)
    owner = system.find_caller()
    wanted = cast(Wanted, dict(options))  # Its further keys are all optional.
    cuda_home = wanted.pop("cuda_home", None)
    if cuda_home:
        wanted["cuda_home"] = system.expand_path(cuda_home, owner)
    if options["venv"]:
        wanted["venv"] = system.expand_path(options["venv"], owner)
    if options["libtorch"]:
        wanted["libtorch"] = system.expand_path(options["libtorch"], owner)
    if options["conda"]:
        wanted = _point_at_conda(wanted, system.expand_path(options["conda"], owner))
    results = _run_unless_proven(wanted, options)
    failures = [
        f"{outcome['name']}: {outcome['detail']}"
        for outcome in results
        if outcome["result"] == "failed"
    ]
    return {"checks": results, "failed": bool(failures), "msg": "; ".join(failures)}


def _run_unless_proven(wanted: Wanted, options: Options) -> List[CheckResult]:
    project, venv, path = options.get("project"), wanted["venv"], None
    if venv and project and options.get("proof"):
        needs = sorted([need["module"], need["name"]] for need in project["needs"])
        path = earlier_proofs.locate(
            venv, [options["proof"], needs, project["variables"], options["imports"]]
        )
    results = (earlier_proofs.find(path, venv) if path and venv else []) or run(wanted, project)
    if venv and not (options["conda"] or results[0]["name"] == earlier_proofs.NAME):
        bytecode.keep(venv, system.find_caller()["home"])
        if path:
            earlier_proofs.store(path, venv, results)
    return results


def run(wanted: Wanted, project: Optional[Project] = None) -> List[CheckResult]:
    """Check the toolkits, the libraries and the environment, in that order."""
    cuda_home = toolkit_state.get_home(str(wanted["cuda"])) if wanted.get("toolkit") else None
    wanted = {"cuda_home": cuda_home, "python": None, **wanted}
    parent = tempfiles.find_runnable()
    with tempfile.TemporaryDirectory(prefix="wslcuda-check-", dir=parent) as folder:
        needs_none = wanted.get("mps") or (project and not wanted["cuda_home"])
        results = [] if needs_none else _run_toolkit_checks(wanted, "nvcc", folder)
        for series, arch_list in wanted.get("extra_toolkits", {}).items():
            extra: Wanted = {
                **wanted,
                "cuda": series,
                "cuda_home": toolkit_state.get_home(series),
                "arch_list": arch_list,
                "venv": None,
            }
            results += _run_toolkit_checks(extra, "nvcc " + series, folder)
        results += library_checks.run(wanted, _build_environment(wanted), folder)
        if wanted["venv"]:
            results += _run_environment_checks(wanted, wanted["venv"], folder, project)
        if wanted.get("containers"):
            from . import container_checks  # It needs ctypes, which not every Python has.

            results += container_checks.run(wanted["containers"], wanted["gpu"], folder)
        return results


def _point_at_conda(wanted: Wanted, prefix: str) -> Wanted:
    pointed: Wanted = {
        **wanted,
        "venv": prefix,
        "python": layout.get_python(prefix),
        "variables": conda.read_activated_environment(prefix),
    }
    if os.path.exists(prefix + "/bin/nvcc"):
        pointed["cuda_home"] = prefix
    return pointed


def _build_environment(wanted: Wanted) -> Dict[str, str]:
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


def _build_nvcc_environment(wanted: Wanted) -> Dict[str, str]:
    """Let an nvcc that has its own links compile without the environment's help."""
    env, own = _build_environment(wanted), f"{wanted['cuda_home']}/nvvm/bin"
    path = env.get("PATH", shell.SYSTEM_PATH)
    if os.path.exists(own + "/gcc"):
        # It first asks a gcc on PATH for its version, and the host may have none.
        return {**env, "PATH": f"{path}:{own}"}
    if wanted["venv"] and system.IS_LINUX:
        return {**env, "PATH": f"{wanted['venv']}/{venv_files.COMPILERS}:{path}"}
    return env


def _run_toolkit_checks(wanted: Wanted, name: str, parent: str) -> List[CheckResult]:
    env, folder = _build_nvcc_environment(wanted), tempfile.mkdtemp(dir=parent)

    def require_nvcc() -> str:
        if not wanted["cuda_home"]:
            raise NotRun("there is no toolkit")
        return f"{wanted['cuda_home']}/bin/nvcc"

    def check_version() -> str:
        match = re.search(
            r"release ([\d.]+), V(\S+)", run_command([require_nvcc(), "--version"], env)
        )
        if match is None or match.group(1) != wanted["cuda"]:
            raise Failed(f"nvcc is {match.group(1) if match else 'unknown'}, not {wanted['cuda']}")
        return match.group(2)

    def compile_program() -> str:
        _require_host_compiler(require_nvcc())
        with open(folder + "/check.cu", "w", encoding="ascii") as file:
            file.write(_PROGRAM)
        targets = [format_sm(arch) for arch in wanted["arch_list"]]
        flags = [f"-gencode=arch=compute_{target[3:]},code={target}" for target in targets]
        run_command([require_nvcc(), *flags, "-o", "check", "check.cu"], env, folder)
        return "compiled and linked for " + (", ".join(targets) or "nvcc's default")

    def run_program() -> str:
        if not wanted["gpu"]:
            raise NotRun("GPU checks are off")
        if not shutil.which("check", path=folder):
            raise NotRun("nothing was compiled")
        return run_command([folder + "/check"], env)

    return [
        run_check(name + " version", check_version),
        run_check(name + " compiles", compile_program),
        run_check(name + " program on GPU", run_program),
    ]


def _require_host_compiler(nvcc: str) -> None:
    if os.name == "nt" and not shutil.which("cl"):
        raise NotRun(f"{nvcc} needs cl.exe; run this in a Developer Command Prompt")


def _run_environment_checks(
    wanted: Wanted, venv: str, folder: str, project: Optional[Project]
) -> List[CheckResult]:
    python = [wanted["python"]] if wanted["python"] else [layout.get_python(venv), "-I"]
    env = _build_environment(wanted)
    if os.path.isdir(WSL_LIB):  # As in a login shell: triton looks for libcuda.so along PATH.
        env["PATH"] = f"{env.get('PATH', shell.SYSTEM_PATH)}:{WSL_LIB}"
    # A folder or URL has no name until it is built.
    to_import = list(dict.fromkeys([*wanted.get("imports", []), *addon_notes.read_all(venv)]))
    # A project's code tells which of its packages have to import.
    asked = list(dict.fromkeys([*to_import, *(project["packages"] if project else [])]))

    def check_torch() -> List[CheckResult]:
        own: Wanted = {**wanted, "variables": {}, "build_folder": folder}
        results = check_runner.run(python, own, env, folder)
        if asked:
            results += package_checks.run(python, venv, asked, to_import, wanted["gpu"], env)
        if system.IS_LINUX and not wanted.get("mps"):
            names = _list_to_inspect(wanted, venv, asked)
            results += addon_checks.run(python, venv, wanted, env, names)
        return results

    def check_project() -> List[CheckResult]:
        return project_checks.run(project, python, venv, wanted["gpu"], env) if project else []

    # Side by side, unless the project runs its own code. In exclusive mode the two may clash.
    if project and not (project["command"] or project.get("builds")):
        wait = background.start(check_project)
        results = [*check_torch(), *wait()]
        if not any(is_busy(each["detail"]) for each in results):
            return results
    return [*check_torch(), *check_project()]


def _list_to_inspect(wanted: Wanted, venv: str, asked: List[str]) -> List[str]:
    """List what was asked for or built. The user's other packages are not ours to judge."""
    installed = distributions.list_installed(venv)
    if wanted.get("all_addons"):
        return list(installed)
    needed = package_checks.list_needed(installed, asked)
    return [*asked, *needed.intersection(known.ADDONS)]


def run_as_owner(wanted: Wanted, user: Optional[str]) -> List[CheckResult]:
    system.become(system.find_owner(user))
    return run(wanted)
