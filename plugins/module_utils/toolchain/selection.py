"""Tell what an environment or a shell compiles with."""

import os
import shutil
from typing import Dict, Mapping, NamedTuple, Optional, Sequence

from ..base import shell
from ..base.system import SystemInfo
from ..base.typed import TypedDict
from ..nvidia import compiler, toolkit_state
from . import store


class Toolchain(TypedDict):
    cuda_home: Optional[str]
    compilers: Dict[str, str]  # The path of each of gcc, g++, cc and c++.
    python_headers: Optional[str]  # Ours, for a Python without its own.


class Host(NamedTuple):
    system: SystemInfo
    packages: Mapping[str, str]  # dpkg's.
    whole: Sequence[str]  # The stores' folders that can be used.
    home: str
    has_compiler: bool


def has_default_compiler() -> bool:
    return bool(shutil.which("g++", path=shell.SYSTEM_PATH))


def choose(
    series: str, cuda_home: Optional[str], lacks_headers: Optional[str], host: Host
) -> Toolchain:
    """Return an environment's toolchain. `lacks_headers` is its Python, if that has no Python.h."""
    # Without an nvcc to suit, the host's own gcc will do.
    needs_ours = cuda_home or not host.has_compiler
    toolkit = cuda_home or store.get_toolkit_path(host.home, series)
    compilers = choose_compilers(series, toolkit, host.system, host.packages, host.whole)
    headers = store.get_headers_path(host.home, lacks_headers or "")
    return {
        "cuda_home": cuda_home,
        "compilers": compilers if needs_ours else {},
        "python_headers": headers if headers in host.whole else None,
    }


def find_private_compiler(series: str, cuda_home: str, system: SystemInfo) -> Optional[str]:
    """Return the folder in which that toolkit's own gcc would be, if conda-forge has one."""
    private = compiler.choose_private(series, system)
    is_system = cuda_home == toolkit_state.get_home(series)
    return private and private.get_path(store.SYSTEM if is_system else os.path.dirname(cuda_home))


def choose_compilers(
    series: str,
    cuda_home: str,
    system: SystemInfo,
    packages: Mapping[str, str],
    whole: Sequence[str],
) -> Dict[str, str]:
    """Return the compilers for a toolkit. `whole` are the store's folders that can be used."""
    private = find_private_compiler(series, cuda_home, system)
    if private and private in whole and not compiler.choose_usable(series, system, packages):
        return compiler.build_private_links(private)
    major = compiler.choose(series, packages)
    return compiler.build_links(major) if major else {}


def build_variables(toolchain: Toolchain) -> Dict[str, str]:
    # CC and CXX name the compilers themselves: build tools split them at spaces.
    compilers = toolchain["compilers"]
    is_private = not compilers.get("g++", "/usr/bin/").startswith("/usr/bin/")
    host_compiler = compilers["g++"] if is_private else None
    values = {
        "CUDA_HOME": toolchain["cuda_home"],
        "CC": compilers.get("gcc"),
        "CXX": compilers.get("g++"),
        "CUDAHOSTCXX": host_compiler,  # CMake's name for it, and nvcc's.
        "NVCC_CCBIN": host_compiler,
        "CPATH": toolchain["python_headers"],
    }
    return {name: value for name, value in values.items() if value}
