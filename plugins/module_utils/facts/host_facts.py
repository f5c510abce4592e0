"""Read what `doctor` needs of the kernel, the driver, the libraries and the compilers."""

import glob
import json
import os
import re
import shutil
import sys
import time
from typing import Dict, List, Mapping, Optional

from ..base import files, layout, shell, system, tempfiles, windows
from ..base.typed import TypedDict
from ..nvidia import driver_state
from ..nvidia.nvidia_smi import WSL_LIB
from .probe import Facts

_WINDOWS_SMI = "/mnt/c/Windows/System32/nvidia-smi.exe"
_START_UP_FILES = ("~/.bashrc", "~/.profile", "~/.bash_profile", "~/.zshrc", "/etc/environment")
_HEADERS = {"jpeg": "/usr/include/jpeglib.h", "freetype": "/usr/include/freetype2/ft2build.h"}
_LIMIT_S = 20
# In a process of its own: a wedged driver hangs its caller, and a wrong library may crash it.
_CU_INIT = """\
import ctypes, json, os
def load(name):
    try:
        return ctypes.CDLL(name)
    except OSError:
        return None
driver = load("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
print(json.dumps([driver and driver.cuInit(0), bool(load("libcuda.so"))]))
"""


class Nvcc(TypedDict):
    path: str
    home: str
    series: Optional[str]
    gcc: Optional[int]  # The major version of the one that it would call.
    has_own_sysroot: bool  # Whether that gcc brings glibc's headers, as conda-forge's does.


class HostFacts(TypedDict, total=False):
    """Each function here gives one group of these keys, or none where they do not apply."""

    cu_init: Optional[int]
    loads_libcuda_so: bool

    modules: List[str]
    has_kernel_headers: bool
    kernel_without_driver: Optional[str]
    rejects_own_modules: bool
    runs_fabric_manager: bool

    driver_models: List[str]
    wsl_libcuda: Optional[str]  # "link" or "copy".

    memory_bytes: int
    processors: int
    now: int
    newest_stamp: int
    missing_headers: List[str]

    library_folders: Dict[str, List[str]]
    has_smi_on_path: bool
    temporary: str
    temporary_free_bytes: int
    set_in: Dict[str, str]

    nvcc_on_path: Optional[Nvcc]
    nvcc: Optional[Nvcc]  # The one that torch would take.


def observe_cuda_driver(environment: Mapping[str, str]) -> HostFacts:
    result = shell.run([sys.executable, "-I", "-c", _CU_INIT], environment, _LIMIT_S)
    status, has_plain_name = (
        json.loads(result.out.splitlines()[-1]) if result.status == 0 else (None, False)
    )
    return {"cu_init": status, "loads_libcuda_so": has_plain_name}


def observe_kernel(facts: Facts) -> HostFacts:
    if not system.IS_LINUX:
        return {}
    modules = re.findall(r"(?m)^(nvidia|nouveau|nova\w*) ", files.read_text("/proc/modules") or "")
    names = (files.read_text(path) or "" for path in glob.glob("/proc/[0-9]*/comm"))
    is_bare = not (facts["system"]["wsl"] or facts["system"]["container"])
    return {
        "modules": modules,
        "has_kernel_headers": os.path.isdir(f"/lib/modules/{facts['system']['kernel']}/build"),
        "kernel_without_driver": find_kernel_without_driver("", facts["system"]["kernel"])
        if is_bare
        else None,
        "rejects_own_modules": is_bare
        and "nvidia" not in modules
        and driver_state.needs_signed_modules(),
        "runs_fabric_manager": facts["driver"]["has_nvswitch"]
        and any(name.startswith("nv-fabricmanage") for name in names),
    }


def find_kernel_without_driver(root: str, running: str) -> Optional[str]:
    """Return the kernel that boots next, if the running one has NVIDIA's module and it has none."""

    def has_module(kernel: str) -> bool:
        listed = files.read_text(f"{root}/lib/modules/{kernel}/modules.dep") or ""
        return bool(re.search(r"(?m)/nvidia(-current(-open)?|-tesla[\w-]*)?\.ko[.\w]*:", listed))

    images = glob.glob(glob.escape(root) + "/boot/vmlinuz-[0-9]*")
    kernels = [path.rpartition("vmlinuz-")[2] for path in images]
    newest = max(kernels, key=lambda name: list(map(int, re.findall(r"\d+", name))), default=None)
    return newest if newest and has_module(running) and not has_module(newest) else None


def observe_wsl(facts: Facts) -> HostFacts:
    if not facts["system"]["wsl"]:
        return {}
    query = [_WINDOWS_SMI, "--query-gpu=driver_model.current", "--format=csv,noheader"]
    sees_none = not driver_state.find_running_version(facts["nvidia_smi"])
    return {
        "driver_models": windows.run(query, _LIMIT_S).out.split()[:16] if sees_none else [],
        "wsl_libcuda": _classify_wsl_libcuda(),
    }


def observe_resources() -> HostFacts:
    if not system.IS_LINUX:
        return {}
    memory = re.findall(r"(?m)^(?:Mem|Swap)Total: +(\d+)", files.read_text("/proc/meminfo") or "")
    limit = (files.read_text("/sys/fs/cgroup/memory.max") or "").strip()
    memory_bytes = sum(map(int, memory)) * 1024
    # A list has its server's time, and dpkg's status that of its last change.
    stamped = [*glob.glob("/var/lib/apt/lists/*Release"), *glob.glob("/var/lib/dpkg/status")]
    return {
        "memory_bytes": min(memory_bytes, int(limit)) if limit.isdigit() else memory_bytes,
        "processors": len(os.sched_getaffinity(0)),
        "now": int(time.time()),
        "newest_stamp": int(max(map(os.path.getmtime, stamped), default=0)),
        "missing_headers": [name for name, path in _HEADERS.items() if not os.path.exists(path)],
    }


def observe_paths(variables: Mapping[str, str]) -> HostFacts:
    """Look at the folders that `variables` name. They are those of the environment's Python."""
    folders = filter(os.path.isabs, variables.get("LD_LIBRARY_PATH", "").split(":"))
    temporary = variables.get("TMPDIR") or (
        "/tmp" if system.IS_LINUX else tempfiles.find_temp_folder()
    )
    return {
        "library_folders": {folder: _list_cuda_libraries(folder) for folder in folders},
        "has_smi_on_path": bool(shutil.which("nvidia-smi", path=variables.get("PATH", ""))),
        "temporary": temporary,
        "temporary_free_bytes": shutil.disk_usage(
            files.find_nearest_existing(os.path.abspath(temporary))
        ).free,
        "set_in": _find_assignments(list(variables)),
    }


def observe_compilers(variables: Mapping[str, str]) -> HostFacts:
    path = variables.get("PATH", "")
    home = variables.get("CUDA_HOME") or variables.get("CUDA_PATH")
    on_path = shutil.which("nvcc", path=path)
    # As torch looks for it.
    if home:
        for_torch = home + ("/bin/nvcc.exe" if os.name == "nt" else "/bin/nvcc")
    else:
        for_torch = on_path or "/usr/local/cuda/bin/nvcc"
    compilers = {
        program: _observe_nvcc(program, variables) for program in {on_path, for_torch} if program
    }
    return {"nvcc_on_path": compilers.get(on_path or ""), "nvcc": compilers[for_torch]}


def _classify_wsl_libcuda() -> Optional[str]:
    path = WSL_LIB + "/libcuda.so.1"
    if not os.path.exists(path):
        return None
    return "link" if os.path.islink(path) else "copy"


def _observe_nvcc(program: str, variables: Mapping[str, str]) -> Optional[Nvcc]:
    if not os.access(program, os.X_OK):
        return None
    series = re.search(
        r"release (\d+\.\d)", shell.run([program, "--version"], timeout=_LIMIT_S).out
    )
    home = layout.to_slashes(os.path.dirname(os.path.dirname(os.path.realpath(program))))
    # nvcc puts its own folders first, and torch names CC to it.
    search = variables.get("PATH", "")
    if home != "/usr":
        search = f"{home}/nvvm/bin:{home}/bin:{search}"
    names = [*variables.get("CC", "").split()[-1:], "gcc"]
    gcc = next(filter(None, (shutil.which(name, path=search) for name in names)), None)
    major = re.match(r"\d+", shell.run([gcc, "-dumpversion"], timeout=_LIMIT_S).out if gcc else "")
    sysroot = shell.run([gcc, "-print-sysroot"], timeout=_LIMIT_S).out.strip() if gcc else ""
    return {
        "has_own_sysroot": sysroot not in ("", "/"),
        "path": program,
        "home": home,
        "series": series.group(1) if series else None,
        "gcc": int(major.group()) if major else None,
    }


def _list_cuda_libraries(folder: str) -> List[str]:
    names = map(os.path.basename, glob.glob(glob.escape(folder) + "/lib*.so*"))
    return sorted(
        name for name in names if re.match(r"lib(cu(da|blas|dnn|fft|rand|s)|nv|nccl)", name)
    )


def _find_assignments(names: List[str]) -> Dict[str, str]:
    """Return, for each variable, the last line of a start-up file that sets it."""
    assignments = {}
    for path in _START_UP_FILES:
        lines = (files.read_text(os.path.expanduser(path)) or "").splitlines()
        for number, line in enumerate(lines, 1):
            match = re.match(r"\s*(?:export +)?(\w+)=", line)
            if match and match.group(1) in names:
                assignments[match.group(1)] = f"{path}, line {number}"
    return assignments
