"""Keep a CUDA toolkit in the owner's home, as one ordinary CUDA_HOME. It needs no root."""

import os
from typing import List, Optional

from ..base import files, system
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.system import parse_version
from ..installers import index_config, uv_download
from ..installers.installer_options import build_uv_options
from ..nvidia import cudnn_links
from . import micromamba, staging, store, toolkit_from_conda, toolkit_from_nvidia, toolkit_from_pypi
from .sources import Wanted, choose_source, is_current
from .staging import Staging
from .store import Package

_KEY_FILES = (
    "bin/nvcc",
    "bin/ptxas",
    "nvvm/bin/cicc",
    "include/cuda_runtime.h",
    "lib64/libcudart.so",
    "lib64/libcudart_static.a",
)


class Options(Wanted):
    """These are the options of the module `home_toolkit`."""

    packages: List[Package]
    conda_channel: Optional[str]
    cuda_mirror: Optional[str]
    pypi_mirror: Optional[str]
    uv: Optional[str]


def resolve(options: Options, user: Optional[str]) -> List[Package]:
    """Return the files that the toolkit would be made of, or refuse. It changes nothing."""
    series, pins = options["cuda"], options["pins"]
    source = options["source"] or choose_source(series)
    if source == micromamba.SOURCE:
        return toolkit_from_conda.resolve(series, options["conda_channel"], pins)
    if source == toolkit_from_nvidia.SOURCE:
        return toolkit_from_nvidia.resolve(series, options["cuda_mirror"], pins)
    if parse_version(series) < (13,):
        raise Problem("no-such-cuda-toolkit", "PyPI has nvcc only from CUDA 13 on")
    installer = build_uv_options(options["uv"], options["pypi_mirror"])
    return toolkit_from_pypi.resolve(installer, user, series, options["libraries"], pins)


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `home_toolkit`."""
    home, series = system.find_caller()["home"], system.require_series(options["cuda"])
    path = store.get_toolkit_path(home, series)
    if is_current([store.describe(path)], path, options):
        return {}
    if check:
        return {"added": [path]}
    source = options["source"] or choose_source(series)
    if source == toolkit_from_pypi.SOURCE and not options["pypi_mirror"]:
        options = {**options, "pypi_mirror": index_config.activate_default_mirror(home, path)}
    packages = options["packages"] or resolve(options, None)

    def fill(staged: Staging) -> None:
        if source == micromamba.SOURCE:
            toolkit_from_conda.unpack(options["conda_channel"], packages, staged)
        elif source == toolkit_from_nvidia.SOURCE:
            toolkit_from_nvidia.unpack(packages, staged)
        else:
            uv = uv_download.ensure(home, options["uv"], options["pypi_mirror"])
            toolkit_from_pypi.unpack(
                uv, build_uv_options(uv, options["pypi_mirror"]), packages, staged
            )
        stub = staged.tree + "/lib64/stubs/libcuda.so"
        # The wheels have no stub for -lcuda, and WSL's driver is in no folder of the linker's.
        if os.path.exists(cudnn_links.WSL_DRIVER) and not os.path.exists(stub):
            files.link(stub, cudnn_links.WSL_DRIVER)

    has_libraries = options["libraries"] or source != toolkit_from_pypi.SOURCE
    staging.install(path, fill, source, packages, _KEY_FILES, has_libraries)
    return {"added": [path]}
