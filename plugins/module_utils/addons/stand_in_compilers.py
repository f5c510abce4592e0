"""Put `compiler_wrapper` between a build and its compilers.

Every torch, and every setup.py, finds nvcc under CUDA_HOME. So the build gets a CUDA_HOME of links
to the real one, in which only nvcc is ours. CC and CXX name the other two.
"""

import inspect
import json
import os
import shlex
import shutil
from typing import Dict, List, Optional

from ..base import files, system
from ..base.system import parse_version
from . import compiler_wrapper, folders

_IN_THE_ENVIRONMENT = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_CCBIN",
)
_HEADERS = (".h", ".hh", ".hpp", ".cuh", ".inc", ".inl")


def get_objects_folder(home: str) -> str:
    return system.get_cache(home) + "/objects"


def set_up(
    work: str,
    variables: Dict[str, str],
    python: str,
    torch: str,
    source: str,
    objects: Optional[str],
) -> Dict[str, str]:
    """Return the variables that lead a build to the stand-ins. `objects` keeps what it compiles."""
    folder, home, real = work + "/compilers", variables.get("CUDA_HOME"), {}
    if any(map(str.isspace, folder)):  # Build tools split a compiler's path there.
        return {}
    added: Dict[str, str] = {}
    for variable, name in (("CC", "gcc"), ("CXX", "g++")):
        named = variables.get(variable) or os.environ.get(variable) or name
        program = shutil.which(named, path=variables["PATH"])
        if program:  # The user's own may be several words, as with ccache.
            added[variable] = f"{folder}/{variable}/{name}"
            real[added[variable]] = program
    programs = list(real)
    if home:
        _link_all(home, folder + "/cuda", "bin")
        _link_all(home + "/bin", folder + "/cuda/bin", "nvcc")
        added["CUDA_HOME"], real[folder + "/cuda"] = folder + "/cuda", home
        added["PATH"] = f"{folder}/cuda/bin:{variables['PATH']}"
        programs.append(folder + "/cuda/bin/nvcc")
    seen = {**os.environ, **variables}
    identity: List[object] = [
        torch,
        [os.stat(real.get(each) or f"{home}/bin/nvcc").st_mtime for each in programs],
        [seen.get(name) for name in _IN_THE_ENVIRONMENT],
        # A new header may hide another of its name.
        [path for path in folders.walk(source) if path.endswith(_HEADERS)] if objects else [],
    ]
    gpus = variables.get("TORCH_CUDA_ARCH_LIST", "").replace(".", "").split(";")
    setting = compiler_wrapper.Setting(
        list(parse_version(torch.partition("+")[0])[:2]),
        [gpu for gpu in gpus if gpu.isdigit()],
        real,
        work,
        objects,
        json.dumps(identity),
    )
    files.write(folder + "/setting.json", json.dumps(setting._asdict()).encode())
    files.write(folder + "/wrapper.py", inspect.getsource(compiler_wrapper).encode())
    for path in programs:
        words = [python, "-ISB", folder + "/wrapper.py", folder + "/setting.json", path]
        script = f'#!/bin/sh\nexec {" ".join(map(shlex.quote, words))} "$@"\n'
        files.write(path, files.encode(script), 0o755)
    return added


def _link_all(real: str, folder: str, left_out: str) -> None:
    os.makedirs(folder, exist_ok=True)
    for name in set(os.listdir(real)) - {left_out}:
        os.symlink(f"{real}/{name}", f"{folder}/{name}")
