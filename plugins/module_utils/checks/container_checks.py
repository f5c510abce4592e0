"""Call cuInit in a container. Its image is packed from this Python, so that none is pulled.

nvidia-smi would not do: it also works where the toolkit leaves out a library that CUDA needs.
"""

import _ctypes
import os
import re
import sys
import tarfile
from functools import partial
from typing import List

from ..base import shell
from .torch_checks import CheckResult, Failed, NotRun, run_check

_LIMIT_S = 120
_GPU_FLAGS = {
    "docker": ["--gpus", "all"],
    # It uses no network, and the host's needs no helper where Podman is rootless.
    "podman": ["--device", "nvidia.com/gpu=all", "--network=host"],
}
_CU_INIT = (
    "import _ctypes as c; init = c.dlsym(c.dlopen('libcuda.so.1'), 'cuInit'); "
    "print('cuInit', c.call_function(init, (0,)))"
)
# The driver links these, and a Python may not.
_FOR_THE_DRIVER = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libm.so.6")
_AT_START = ("encodings", "os.py", "abc.py", "codecs.py", "io.py", "linecache.py")


def run(engines: List[str], has_gpu: bool, folder: str) -> List[CheckResult]:
    return [
        run_check(f"cuInit in {engine}", partial(_call, engine, has_gpu, folder))
        for engine in engines
    ]


def _call(engine: str, has_gpu: bool, folder: str) -> str:
    if not has_gpu:
        raise NotRun("GPU checks are off")
    env, image = dict(os.environ), f"localhost/wslcuda-check:{os.urandom(4).hex()}"
    _pack(folder + "/image.tar")
    result = shell.run([engine, "import", folder + "/image.tar", image], env, _LIMIT_S)
    if result.status and "permission denied" in result.err.lower() and engine == "docker":
        raise NotRun("this user may not use Docker; run it with sudo, or join the group docker")
    if result.status == 0:
        flags = ["--rm", "--env", "PYTHONHOME=" + sys.base_prefix]
        python = [os.path.realpath(sys.executable), "-S", "-c", _CU_INIT]
        try:
            result = shell.run(
                [engine, "run", *flags, *_GPU_FLAGS[engine], image, *python], env, _LIMIT_S
            )
        finally:
            shell.run([engine, "rmi", "--force", image], env, _LIMIT_S)
    status = re.findall(r"(?m)^cuInit (-?\d+)", result.out)
    if status != ["0"]:
        raise Failed(
            f"cuInit returns {status[0]}"
            if status
            else "; ".join(shell.find_error_lines(result.text, 2))
        )
    return "it returns 0"


def _pack(path: str) -> None:
    programs = [os.path.realpath(sys.executable), *filter(None, [getattr(_ctypes, "__file__", "")])]
    linked = re.findall(r"(/\S+) \(0x", shell.run(["ldd", *programs]).out)
    libc = next(os.path.dirname(each) for each in linked if "/libc.so" in each)
    standard = os.path.dirname(os.__file__)
    wanted = [
        *programs,
        *linked,
        *(f"{libc}/{name}" for name in _FOR_THE_DRIVER),
        *(f"{standard}/{name}" for name in _AT_START),
    ]
    with tarfile.open(path, "w", dereference=True) as archive:
        for each in filter(os.path.exists, dict.fromkeys(map(os.path.normpath, wanted))):
            archive.add(each, filter=_give_to_root)
        for name in ("etc", "tmp", "usr/bin", "usr" + re.sub("^/usr", "", libc)):
            empty = tarfile.TarInfo(name)  # The toolkit mounts the driver into these.
            empty.type, empty.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(empty)


def _give_to_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    return entry
