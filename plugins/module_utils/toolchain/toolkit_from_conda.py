"""Make a toolkit of conda-forge's packages, without their compiler and activation scripts."""

import glob
import os
import shutil
from typing import List, Optional

from ..base import files
from ..base.problem import Problem
from . import micromamba
from .staging import Staging
from .store import Package, Pins

_PARTS = (
    "cuda-nvcc-impl",
    "cuda-cudart-dev",
    "cuda-cudart-static",
    "cuda-driver-dev",
    "cuda-cuobjdump",
    "cuda-nvrtc-dev",
    "cuda-profiler-api",
    "libcublas-dev",
    "libcufft-dev",
    "libcurand-dev",
    "libcusolver-dev",
    "libcusparse-dev",
)
# Only CMake's find_package(Torch) asks for it, so a mirror that lacks it still gives a toolkit.
_NVTX = "cuda-nvtx-dev"
# Half of the download. A build links their stubs, and runs with the copies that torch has loaded.
_LEFT_OUT = ("cuda-nvdisasm", "libcufft", "libcusolver", "libcusparse", "libnvjitlink")


def list_attempts(series: str) -> List[List[str]]:
    """Return the specs to ask for, and those that will do if the first cannot be solved."""
    needed = [f"cuda-version={series}", *_PARTS]
    return [[*needed, _NVTX], needed]


def resolve(series: str, channel: Optional[str], pins: Pins) -> List[Package]:
    wanted, needed = list_attempts(series)
    try:
        packages = micromamba.resolve(channel, wanted, pins)
    except Problem as problem:
        if problem.code != "no-solution":
            raise
        packages = micromamba.resolve(channel, needed, pins)
    return [package for package in packages if package["name"] not in _LEFT_OUT]


def unpack(channel: Optional[str], packages: List[Package], staged: Staging) -> None:
    micromamba.unpack(channel, packages, staged, staged.tree)
    for target in glob.glob(glob.escape(staged.tree) + "/targets/*-linux"):
        _link_stubs(target + "/lib")
        # NVIDIA's own installers make these two links.
        relative = os.path.relpath(target, staged.tree)
        shutil.rmtree(staged.tree + "/include", ignore_errors=True)
        files.link(staged.tree + "/include", relative + "/include")
        files.link(staged.tree + "/lib64", relative + "/lib")
    for link in glob.glob(glob.escape(staged.tree) + "/lib/*"):
        if not os.path.exists(link):
            os.unlink(link)
    # Or conda, doctor and CMake would take the folder for an environment.
    shutil.rmtree(staged.tree + "/conda-meta")


def _link_stubs(folder: str) -> None:
    """Point the name by which a library is linked at its stub, where it was left out."""
    for link in glob.glob(glob.escape(folder) + "/*.so"):
        if os.path.exists(link):
            continue
        stub = "stubs/" + os.path.basename(link)
        os.unlink(link)
        if os.path.exists(f"{folder}/{stub}"):
            os.symlink(stub, link)
