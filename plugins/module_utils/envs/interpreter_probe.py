"""Report what a Python knows of itself and of its torch. This source is sent to that Python.

Each fact is printed as soon as it is known, so that a crash or a hang loses only the later ones.
"""

import contextlib
import csv
import ctypes
import glob
import importlib
import importlib.util
import json
import os
import platform
import re
import struct
import sys
import sysconfig
from typing import Any, Dict, List, Optional

# As in base/typed.py, which that Python cannot import.
if sys.version_info >= (3, 8):
    from typing import TypedDict  # novermin
else:

    class TypedDict(dict):
        def __init_subclass__(cls, total=True):
            pass


PREFIX = "wslcuda-fact "
SET = ("torch", "torchvision", "torchaudio")
# Packages that are compiled against one torch, and the module that shows whether it was this one.
EXTENSIONS = {
    "flash-attn": "flash_attn_2_cuda",
    "torch-scatter": "torch_scatter",
    "mmcv": "mmcv._ext",
}
VARIABLES = (
    "BNB_CUDA_VERSION",
    "CC",
    "CUDACXX",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "MAX_JOBS",
    "PATH",
    "TMPDIR",
    "TORCH_CUDA_ARCH_LIST",
)


class Description(TypedDict, total=False):
    """This is the first report. A Python that does not start gives none of it."""

    version: str
    bits: int
    os: str
    is_emulated: bool
    prefix: str
    kind: str
    is_managed: bool
    has_headers: bool
    packages: Dict[str, str]
    conda: Dict[str, str]
    needs_torch: Dict[str, str]
    built_for: Dict[str, Optional[str]]
    libraries: Dict[str, str]
    variables: Dict[str, str]


def _report(**facts: object) -> None:
    print("\n" + PREFIX + json.dumps(facts), flush=True)


def _read_text(path: str) -> str:
    with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return file.read(1 << 20)
    return ""


def _glob_sys_path(pattern: str) -> List[str]:
    """List the matching paths, in the order in which imports look."""
    # An environment of wslcuda's may take some packages from an image.
    layered = getattr(sys.modules.get("_wslcuda_image"), "FOLDERS", {})
    folders = filter(None, [*sys.path, layered.get(pattern.partition("/")[0])])
    return [
        path for folder in folders for path in sorted(glob.glob(f"{glob.escape(folder)}/{pattern}"))
    ]


def _find_metadata_folders() -> Dict[str, str]:
    folders: Dict[str, str] = {}
    for path in _glob_sys_path("*-*.*-info"):
        name = re.sub(r"[_.]+", "-", os.path.basename(path).partition("-")[0]).lower()
        folders.setdefault(name, path)
    return folders


def _read_cuda_series(name: str) -> Optional[str]:
    text = "".join(map(_read_text, _glob_sys_path(name + "/version.py")[:1]))
    dotted, number = (
        re.search(rf"(?m)^cuda\b.*= *['\"]?({pattern})", text)
        for pattern in (r"\d+\.\d+", r"\d{4,}")
    )
    if number:  # torchvision has 11070 for 11.7.
        return f"{int(number.group(1)) // 1000}.{int(number.group(1)) % 1000 // 10}"
    return dotted.group(1) if dotted else None


def _classify_prefix() -> str:
    if os.path.exists(sys.prefix + "/pyvenv.cfg"):
        return "venv"
    if os.path.isdir(sys.prefix + "/conda-meta"):
        return "conda"
    return "system" if sys.prefix in ("/usr", "/usr/local") else "standalone"


def _describe_python() -> Description:
    folders = _find_metadata_folders()
    needs = {
        name: re.search(
            r"(?m)^Requires-Dist: torch *\(?(==[^\s;)]+)", _read_text(folders[name] + "/METADATA")
        )
        for name in SET[1:]
        if name in folders
    }
    packages = {
        name: re.sub(r"(-py\d.*)?\.\w+-info$", "", os.path.basename(path).partition("-")[2])
        for name, path in folders.items()
    }
    libraries = [
        *_glob_sys_path("torch/lib/*.so*"),
        *_glob_sys_path("nvidia/*/lib/*.so*"),
        *_glob_sys_path("bitsandbytes/*.so"),
    ]
    conda = (
        os.path.basename(path).rsplit("-", 2)
        for path in glob.glob(glob.escape(sys.prefix) + "/conda-meta/*-*-*.json")
    )
    includes = [sysconfig.get_path("include"), *os.environ.get("CPATH", "").split(os.pathsep)]
    is_free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    return {
        "version": "{}.{}".format(*sys.version_info) + ("t" if is_free_threaded else ""),
        "bits": struct.calcsize("P") * 8,
        "os": {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux"),
        # Under Rosetta, the kernel's own name still says ARM64.
        "is_emulated": platform.machine() == "x86_64" and "ARM64" in platform.version(),
        "prefix": sys.prefix,
        "kind": _classify_prefix(),
        "is_managed": _classify_prefix() != "venv"
        and os.path.exists(sysconfig.get_path("stdlib") + "/EXTERNALLY-MANAGED"),
        "has_headers": any(os.path.exists(folder + "/Python.h") for folder in includes if folder),
        # Only those that matter: another's name may be a company's secret.
        "packages": {
            name: version
            for name, version in packages.items()
            if name in (*SET, *EXTENSIONS, "bitsandbytes", "numpy", "pillow", "pip", "triton")
            or name.startswith("nvidia-")
        },
        "conda": {name: version for name, version, _ in conda if name in ("mkl", "pytorch")},
        "needs_torch": {name: match.group(1) for name, match in needs.items() if match},
        "built_for": {name: _read_cuda_series(name) for name in SET if name in packages},
        "libraries": {os.path.basename(path): path for path in libraries},
        "variables": {name: os.environ[name] for name in VARIABLES if name in os.environ},
    }


def _try_import(name: str, module: str, errors: Dict[str, str]) -> Any:
    _report(doing="import " + name)
    try:
        return importlib.import_module(module)
    except BaseException as error:
        errors[name] = f"{type(error).__name__}: {error}"[:1500]
        _report(import_errors=errors)
        return None


def _report_loaded_libraries() -> None:
    _report(
        loaded=sorted(
            set(re.findall(r"(?m)/.*/lib(?:cu|nv|nccl)[^/]*$", _read_text("/proc/self/maps")))
        )
    )


def _is_as_installed(folder: str) -> bool:
    """Tell whether a package is from an index, has all its files, and has what it needs."""
    site, present = os.path.dirname(folder), _find_metadata_folders()
    with open(folder + "/RECORD", encoding="utf-8") as file:
        rows = [row for row in csv.reader(file) if row[2] and "/include/" not in row[0]]
    needs = re.findall(
        r"(?m)^Requires-Dist: ([\w.-]+)[ (]*(?:(>=|==)([\d.]+))?[^;\n]*$",
        _read_text(folder + "/METADATA"),
    )

    def is_met(name: str, relation: str, version: str) -> bool:
        installed = os.path.basename(present[re.sub(r"[_.]+", "-", name).lower()]).partition("-")[2]
        actual, required = (
            list(map(int, re.findall(r"\d+", text))) for text in (installed, version)
        )
        return actual[: len(required)] == required if relation == "==" else actual >= required

    return (
        bool(rows)
        and not os.path.exists(folder + "/direct_url.json")
        and all(os.path.getsize(f"{site}/{path}") == int(size) for path, _, size in rows)
        and all(is_met(*requirement) for requirement in needs)
    )


def _can_load_libraries(description: Description, may_use_gpu: bool) -> bool:
    """Tell whether an untouched torch's libraries load, in a third of an import's time."""
    packages, folders = description["packages"], _find_metadata_folders()
    has_search_paths = any(
        os.environ.get(name) for name in ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH")
    )
    if has_search_paths or description["kind"] != "venv" or set(EXTENSIONS) & set(packages):
        return False
    _report(doing="import torch")
    try:
        for name in [name for name in SET if name in packages]:
            spec, site = importlib.util.find_spec(name), os.path.dirname(folders[name])
            if not (
                spec
                and spec.origin == f"{site}/{name}/__init__.py"
                and _is_as_installed(folders[name])
            ):
                return False
        root = os.path.dirname(folders["torch"])
        runtime = ctypes.CDLL(root + "/torch/lib/libtorch_global_deps.so", ctypes.RTLD_GLOBAL)
        ctypes.CDLL(root + "/torch/lib/libtorch_python.so")
        _report_loaded_libraries()
        for path in _glob_sys_path("torchvision/_C*.so") + _glob_sys_path(
            "torchaudio/lib/libtorchaudio.so"
        ):
            ctypes.CDLL(path)
        for name in ("numpy", "typing_extensions"):
            importlib.import_module(name)
        if "torchvision" in packages:
            importlib.import_module("PIL.Image")
        count = ctypes.c_int()
        return not may_use_gpu or (
            runtime.cudaGetDeviceCount(ctypes.byref(count)) == 0 < count.value
        )
    except Exception:
        return False  # The import will tell what is wrong.


def _run_torch(packages: Dict[str, str], may_use_gpu: bool) -> None:
    errors: Dict[str, str] = {}
    torch = _try_import("torch", "torch", errors)
    if torch is None:
        return
    with contextlib.suppress(Exception):
        # Unlike torch.cuda.get_arch_list(), this answers without a GPU.
        flags = re.findall(r"sm_(\d+)(\d)", torch._C._cuda_getArchFlags() or "")
        _report(kernels=[f"{major}.{minor}" for major, minor in flags])
    _report_loaded_libraries()
    for name, module in [*zip(SET[1:], SET[1:]), *EXTENSIONS.items()]:
        if name in packages:
            _try_import(name, module, errors)
    if may_use_gpu and getattr(torch.version, "cuda", None):
        _report(doing="starting CUDA")
        try:
            torch.cuda.init()
        except Exception as error:
            _report(cuda_error=f"{type(error).__name__}: {error}"[:1500])


def main(arguments: List[str]) -> None:
    description = _describe_python()
    _report(**description)
    if "torch" in description["packages"] and "import" in arguments:
        if "briefly" in arguments and _can_load_libraries(description, "gpu" in arguments):
            _report(was_brief=True)
        else:
            _run_torch(description["packages"], "gpu" in arguments)
    _report(doing=None)
    os._exit(0)  # A broken library may crash or hang on its way out, too.


if __name__ == "__main__":
    main(sys.argv[1:])
