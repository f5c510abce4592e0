"""Judge an add-on's libraries against an environment's torch and the GPUs, without running them."""

import glob
import json
import os
import re
from typing import Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple
from urllib.parse import unquote

from ..base import distributions, files, image_hook, layout, shell
from ..base.distributions import Distribution
from ..base.system import parse_version
from ..base.typed import TypedDict
from ..installers import wheel_names
from . import folders, known, labels, libraries
from .libraries import Library

_LIMIT_S = 120
_LOADERS = ("/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1")
_TRACE_BESIDE_TORCH = {
    "LD_TRACE_LOADED_OBJECTS": "1",
    "LD_BIND_NOW": "1",
    "LD_WARN": "1",
    "LD_PRELOAD": "libtorch.so:libtorch_python.so",
}
_SHARED = re.compile(r"\.so(\.\d+)*$")
# Those of c10::, at::, torch:: and caffe2::, and of torch's stable C interface.
_TORCH_SYMBOL = re.compile(r"_Z[A-Z]*(3c10|2at|5torch|6caffe2)|(aoti_)?torch_|THP")
_RUNTIME = re.compile(r"libcu(?:dart|blas|blasLt)\.so\.(\d+)")
# These go with torch, and have their own checks.
_TORCHS_OWN = re.compile(r"torch(vision|audio)?|(pytorch-)?triton|nvidia-.*|cuda-.*")


class Torch(NamedTuple):
    version: str
    cuda: Optional[str]
    site: str

    def list_library_folders(self) -> List[str]:
        nvidia = sorted(glob.glob(glob.escape(self.site) + "/nvidia/*/lib"))
        return [self.site + "/torch/lib", *nvidia]

    def has_cxx11_abi(self, arch: str) -> bool:
        config = files.read_text(self.site + "/torch/share/cmake/Torch/TorchConfig.cmake") or ""
        match = re.search(r"_GLIBCXX_USE_CXX11_ABI=(\d)", config)
        usual = labels.has_cxx11_abi(self.version, self.cuda or "", arch)
        return match.group(1) == "1" if match else usual


class Report(TypedDict):
    version: str
    is_ours: bool
    needs_kernels: bool
    links_torch: bool
    mismatch: Optional[str]  # Why it cannot load beside this torch.
    kernels: List[str]
    ptx: List[str]


def find_torch(venv: str) -> Optional[Torch]:
    package = distributions.list_installed(venv).get("torch")
    if package is None:
        return None
    site = image_hook.find_site(venv, "torch") or f"{venv}/{os.path.dirname(package.folder)}"
    cuda = wheel_names.parse_cuda_series(files.read_text(site + "/torch/version.py") or "")
    return Torch(package.version, cuda, site)


def inspect_installed(venv: str, names: Optional[Iterable[str]] = None) -> Dict[str, Report]:
    """Report on each add-on among `names`, or in the whole environment."""
    torch, installed, reports = find_torch(venv), distributions.list_installed(venv), {}
    for name in sorted(installed.keys() & set(installed if names is None else names)):
        if torch and not _TORCHS_OWN.fullmatch(name):
            package = installed[name]
            is_ours = os.path.exists(f"{venv}/{package.folder}/{folders.NOTE}")
            report = inspect(name, package.version, _list_libraries(package), torch, is_ours)
            if report:
                reports[name] = report
    return reports


def inspect(
    name: str, version: str, paths: List[str], torch: Torch, is_ours: bool
) -> Optional[Report]:
    """Report on a package's libraries, or return None if it is no compiled add-on."""
    needs_kernels = name in known.ADDONS and known.get(name, version).has_kernels
    brief = (libraries.read(path, with_kernels=False) for path in paths)
    if not (needs_kernels or any(library and library.links_torch for library in brief)):
        return None
    found = filter(None, map(libraries.read, _select_for_torch(paths, torch.version)))
    whole = _select_for_cuda(list(found), torch.cuda or "0.0")
    linked = [library for library in whole if library.links_torch or library.kernels]
    mismatches = [_find_mismatch(library, torch) for library in linked]
    # A published wheel may hold libraries for several torches, and load one of them.
    is_lenient = not (is_ours or needs_kernels) and not all(mismatches)
    return {
        "version": version,
        "is_ours": is_ours,
        "needs_kernels": needs_kernels,
        "links_torch": any(library.links_torch for library in linked),
        "mismatch": None if is_lenient else next(filter(None, mismatches), None),
        "kernels": sorted({arch for each in linked for arch in each.kernels}, key=parse_version),
        "ptx": sorted({arch for each in linked for arch in each.ptx}, key=parse_version),
    }


def list_unserved(kernels: Sequence[str], capabilities: Sequence[str]) -> List[str]:
    """List the GPUs that no kernel runs on. One runs on its own major, from its minor up."""
    built = [parse_version(kernel) for kernel in kernels]
    return [
        capability
        for capability in dict.fromkeys(capabilities)
        if not any(parse_version(capability)[:1] <= k <= parse_version(capability) for k in built)
    ]


def find_lack(report: Report, capabilities: Sequence[str]) -> Optional[str]:
    """Return why the package has no code for one of the GPUs, if it should have."""
    if not (report["kernels"] or report["ptx"]):
        return "it was built without CUDA" if report["needs_kernels"] else None
    unserved = list_unserved(report["kernels"], capabilities)
    if not unserved or _can_compile_ptx(report, unserved):
        return None
    held = format_gpus(report["kernels"] or report["ptx"])
    return f"it holds kernels for {held}, and none for {format_gpus(unserved)}"


def _can_compile_ptx(report: Report, capabilities: Sequence[str]) -> bool:
    """Tell whether the driver can make kernels for all these GPUs at first use."""
    oldest = min(map(parse_version, report["ptx"]), default=None)
    return oldest is not None and all(oldest <= parse_version(each) for each in capabilities)


def format_gpus(capabilities: Sequence[str]) -> str:
    return ", ".join("sm_" + capability.replace(".", "") for capability in capabilities)


def _list_libraries(package: Distribution) -> List[str]:
    folder = f"{package.root}/{package.folder}"
    record = files.read_text(folder + "/RECORD") or ""
    listed = package.list_paths() if ".so" in record else ()
    paths = [f"{package.root}/{path}" for path in sorted(listed) if _SHARED.search(path)]
    editable = find_editable_folder(package)
    if editable:
        abi = os.path.basename(os.path.dirname(os.path.dirname(folder))).replace("python3.", "3")
        inner = (f"{editable}/{path}" for path in folders.walk(editable) if _SHARED.search(path))
        paths += [path for path in inner if ".cpython-" not in path or f"-{abi}-" in path]
    return paths


def find_editable_folder(package: Distribution) -> Optional[str]:
    path = f"{package.root}/{package.folder}/direct_url.json"
    try:
        origin = json.loads(files.read_text(path) or "")
        if origin["dir_info"]["editable"] and origin["url"].startswith("file://"):
            return layout.to_slashes(unquote(origin["url"][len("file://") :]))
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    return None


def _select_for_torch(paths: List[str], torch: str) -> List[str]:
    """Of libraries that are named after several torches, only this torch's are ever loaded."""
    named = {path: "".join(re.findall(r"torch_?(\d+)", os.path.basename(path))) for path in paths}
    if len(set(named.values()) - {""}) < 2:
        return paths
    return [path for path in paths if named[path] in ("", "".join(torch.split(".")[:2]))]


def _select_for_cuda(found: List[Library], cuda: str) -> List[Library]:
    """Of a package that has a library for each CUDA, as bitsandbytes has, keep this CUDA's."""
    by_series: Dict[Tuple[int, ...], List[Library]] = {}
    for library in found:
        match = re.search(r"_cuda(\d\d)(\d)(?:_nocublaslt)?\.so$", library.path)  # For older GPUs.
        if match:
            by_series.setdefault(tuple(map(int, match.groups())), []).append(library)
    if not by_series:
        return found
    ours = parse_version(cuda)
    return by_series[min(by_series, key=lambda it: (it[0] != ours[0], abs(it[1] - ours[1])))]


def _find_mismatch(library: Library, torch: Torch) -> Optional[str]:
    file = os.path.basename(library.path)
    for major in _RUNTIME.findall(" ".join(library.needed)):
        if torch.cuda and major != torch.cuda.partition(".")[0]:
            return f"{file} links CUDA {major}, and torch {torch.version} has {torch.cuda}"
    if not library.links_torch:
        return None
    # glibc's loader, which knows how an import would bind each symbol.
    env = shell.build_environment({"LD_LIBRARY_PATH": ":".join(torch.list_library_folders())})
    output = shell.run(["ldd", "-r", library.path], env, _LIMIT_S).text
    too_new = re.findall(r"version [`']((?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found", output)
    if too_new:
        return f"{file} needs {too_new[0]}, which this system lacks"
    if _list_undefined(output):
        output = _trace_beside_torch(library.path, env) or output
    absent = re.findall(r"(?m)^\s*(lib(?:torch|c10)\S*) => not found", output)
    if absent:
        return f"{file} needs {absent[0]}, which torch {torch.version} lacks"
    undefined = _list_undefined(output)
    if undefined:
        count = f"{len(undefined)} symbols" if undefined[1:] else "a symbol"
        return (
            f"{file} needs {count} that torch {torch.version} lacks, such as {undefined[0][:120]}"
        )
    return None


def _trace_beside_torch(path: str, env: Dict[str, str]) -> Optional[str]:
    """Return what `ldd -r` would say with all of torch loaded, as it is for an import.

    This asks the loader itself: ldd is a script, whose own shell would load torch.
    """
    for loader in filter(os.path.exists, _LOADERS):
        result = shell.run([loader, path], {**env, **_TRACE_BESIDE_TORCH}, _LIMIT_S)
        if result.status == 0:
            return result.text
    return None


def _list_undefined(output: str) -> List[str]:
    lines = re.findall(r"(?m)^undefined symbol: ([^\s,]+).*\((.*)\)$", output)
    symbols = (symbol for symbol, path in lines if "/torch/lib/" not in path)
    return list(dict.fromkeys(filter(_TORCH_SYMBOL.match, symbols)))
