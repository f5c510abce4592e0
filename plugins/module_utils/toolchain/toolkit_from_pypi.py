"""Make a toolkit of NVIDIA's wheels on PyPI, which have nvcc from CUDA 13 on."""

import glob
import os
import sys
from typing import List, Optional, Sequence

from ..base.problem import Code, Problem
from ..installers import resolver, uv_cache
from ..installers.installer_options import InstallerOptions
from ..installers.uv import Uv
from . import store
from .staging import Staging
from .store import Package, Pins

SOURCE = "pypi"
# All five of nvcc's are named: alone, [nvcc] takes a newer nvvm, whose PTX its ptxas refuses.
_EXTRAS = ("nvcc", "nvvm", "crt", "cudart", "cccl", "cublas", "profiler")
# torch needs these very wheels, so beside it uv's cache gives them without a download.
_LIBRARIES = ("cufft", "curand", "cusolver", "cusparse", "nvjitlink", "nvrtc", "nvtx")
_ANY_PYTHON = "3.12"  # The wheels hold no Python code.


class _Unpacker(Uv):
    """This uv installs into a plain folder."""

    def _build_install_arguments(self, reinstall: Sequence[str]) -> List[str]:
        python = ["--python", sys.executable, "--python-version", _ANY_PYTHON]
        return ["pip", "install", "--no-build", "--target", self.root, *python]


def format_requirement(series: str, with_libraries: bool) -> str:
    extras = ",".join([*_EXTRAS, *(_LIBRARIES if with_libraries else ())])
    return f"cuda-toolkit[{extras}]=={series}.*"


def resolve(
    options: InstallerOptions, user: Optional[str], series: str, with_libraries: bool, pins: Pins
) -> List[Package]:
    specs = [f"{name}=={pin['version']}" for name, pin in pins.items()]
    question = resolver.build_question(
        _ANY_PYTHON, specs or [format_requirement(series, with_libraries)]
    )
    question.update({"with_dependencies": not pins, "only_binary": [":all:"]})
    try:
        with resolver.borrow_workspace(options, user) as workspace:
            wheels = resolver.hash_wheels(workspace, question)
    except Problem as problem:
        if problem.code != "no-solution":
            raise
        code: Code = "lock-expired" if pins else "no-solution"
        raise Problem(code, f"PyPI has no wheels of CUDA {series}", problem.evidence) from None
    # With a lock, uv holds each file against the locked hashes as it installs.
    return [
        {
            "name": name,
            "version": wheel["version"],
            "sha256": wheel["sha256"],
            "url": None,
            "size": 0,
        }
        for name, wheel in (pins or wheels).items()
    ]


def unpack(
    program: str, options: InstallerOptions, packages: List[Package], staged: Staging
) -> None:
    wheels = staged.scratch + "/wheels"
    with uv_cache.recording():
        _Unpacker(program, wheels, options).install_exactly(store.build_pins(packages), None, [])
    for folder in glob.glob(glob.escape(wheels) + "/nvidia/cu[0-9][0-9]"):
        os.rename(folder, staged.tree)
        os.symlink("lib", staged.tree + "/lib64")  # nvcc looks only there.
    # A wheel cannot hold links, so the names that a linker looks for are missing.
    for library in sorted(glob.glob(glob.escape(staged.tree) + "/lib/lib*.so.*")):
        name = os.path.basename(library)
        link = f"{staged.tree}/lib/{name.partition('.so.')[0]}.so"
        if not os.path.lexists(link):
            os.symlink(name, link)
