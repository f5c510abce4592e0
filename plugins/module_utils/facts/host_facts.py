"""What `doctor` reads of the kernel, the driver, the libraries and the compilers. No root."""

import glob
import json
import os
import re
import shutil
import sys
import time
from typing import Dict, List, Mapping, Optional

from ..base import files, layout, shell, system, tempfiles, windows
from ..base.problem import Json
from ..nvidia import driver_state
from ..nvidia.nvidia_smi import WSL_LIB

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


def observe_cuda_driver(environment: Mapping[str, str]) -> Json:
    result = shell.run([sys.executable, "-I", "-c", _CU_INIT], environment, _LIMIT_S)
    status, has_plain_name = (
        json.loads(result.out.splitlines()[-1]) if result.status == 0 else (None, False)
    )
    return {"cu_init": status, "loads_libcuda_so": has_plain_name}


def observe_kernel(evidence: Json) -> Json:
    if not system.IS_LINUX:
        return {}
    modules = re.findall(r"(?m)^(nvidia|nouveau|nova\w*) ", files.read_text("/proc/modules") or "")
    names = (files.read_text(path) or "" for path in glob.glob("/proc/[0-9]*/comm"))
    is_bare = not (evidence["system"]["wsl"] or evidence["system"]["container"])
    return {
        "modules": modules,
        "has_kernel_headers": os.path.isdir(f"/lib/modules/{evidence['system']['kernel']}/build"),
        "rejects_own_modules": is_bare
        and "nvidia" not in modules
        and driver_state.needs_signed_modules(),
        "runs_fabric_manager": evidence["driver"]["has_nvswitch"]
        and any(name.startswith("nv-fabricmanage") for name in names),
    }


def observe_wsl(evidence: Json) -> Json:
    if not evidence["system"]["wsl"]:
        return {}
    query = [_WINDOWS_SMI, "--query-gpu=driver_model.current", "--format=csv,noheader"]
    sees_none = not driver_state.find_running_version(evidence["nvidia_smi"])
    return {
        "driver_models": windows.run(query, _LIMIT_S).out.split()[:16] if sees_none else [],
        "wsl_libcuda": None
        if not os.path.exists(WSL_LIB + "/libcuda.so.1")
        else "link"
        if os.path.islink(WSL_LIB + "/libcuda.so.1")
        else "copy",
    }


def observe_resources() -> Json:
    if not system.IS_LINUX:
        return {}
    memory = re.findall(r"(?m)^(?:Mem|Swap)Total: +(\d+)", files.read_text("/proc/meminfo") or "")
    limit = (files.read_text("/sys/fs/cgroup/memory.max") or "").strip()
    # A list has its server's time, and dpkg's status that of its last change.
    stamped = [*glob.glob("/var/lib/apt/lists/*Release"), *glob.glob("/var/lib/dpkg/status")]
    return {
        "memory_bytes": min(
            [sum(map(int, memory)) * 1024, *([int(limit)] if limit.isdigit() else [])]
        ),
        "processors": len(os.sched_getaffinity(0)),
        "now": int(time.time()),
        "newest_stamp": int(max(map(os.path.getmtime, stamped), default=0)),
        "missing_headers": [name for name, path in _HEADERS.items() if not os.path.exists(path)],
    }


def observe_paths(variables: Mapping[str, str]) -> Json:
    """`variables` are those that the environment's Python runs with."""
    folders = filter(os.path.isabs, variables.get("LD_LIBRARY_PATH", "").split(":"))
    folder = variables.get("TMPDIR") or (
        "/tmp" if system.IS_LINUX else tempfiles.find_temp_folder()
    )
    return {
        "library_folders": {each: _list_cuda_libraries(each) for each in folders},
        "has_smi_on_path": bool(shutil.which("nvidia-smi", path=variables.get("PATH", ""))),
        "temporary": folder,
        "temporary_free_bytes": shutil.disk_usage(
            files.find_nearest_existing(os.path.abspath(folder))
        ).free,
        "set_in": _find_assignments(list(variables)),
    }


def observe_compilers(variables: Mapping[str, str]) -> Json:
    path = variables.get("PATH", "")
    home = variables.get("CUDA_HOME") or variables.get("CUDA_PATH")
    on_path = shutil.which("nvcc", path=path)
    # As torch looks for it.
    for_torch = (
        home + "/bin/nvcc" + ".exe" * (os.name == "nt")
        if home
        else on_path or "/usr/local/cuda/bin/nvcc"
    )
    found = {each: _observe_nvcc(each, variables) for each in {on_path, for_torch} if each}
    return {"nvcc_on_path": found.get(on_path or ""), "nvcc": found[for_torch]}


def _observe_nvcc(program: str, variables: Mapping[str, str]) -> Optional[Json]:
    if not os.access(program, os.X_OK):
        return None
    series = re.search(
        r"release (\d+\.\d)", shell.run([program, "--version"], timeout=_LIMIT_S).out
    )
    home = layout.to_slashes(os.path.dirname(os.path.dirname(os.path.realpath(program))))
    # nvcc puts its own folders first, and torch names CC to it.
    search = f"{home}/nvvm/bin:{home}/bin:" * (home != "/usr") + variables.get("PATH", "")
    names = [*variables.get("CC", "").split()[-1:], "gcc"]
    gcc = next(filter(None, (shutil.which(name, path=search) for name in names)), None)
    major = re.match(r"\d+", shell.run([gcc, "-dumpversion"], timeout=_LIMIT_S).out if gcc else "")
    return {
        "path": program,
        "home": home,
        "series": series and series.group(1),
        "gcc": major and int(major.group()),
    }


def _list_cuda_libraries(folder: str) -> List[str]:
    names = map(os.path.basename, glob.glob(glob.escape(folder) + "/lib*.so*"))
    return sorted(
        name for name in names if re.match(r"lib(cu(da|blas|dnn|fft|rand|s)|nv|nccl)", name)
    )


def _find_assignments(names: List[str]) -> Dict[str, str]:
    """The last line of a start-up file that sets each."""
    places = {}
    for path in _START_UP_FILES:
        lines = (files.read_text(os.path.expanduser(path)) or "").splitlines()
        for number, line in enumerate(lines, 1):
            match = re.match(r"\s*(?:export +)?(\w+)=", line)
            if match and match.group(1) in names:
                places[match.group(1)] = f"{path}, line {number}"
    return places
