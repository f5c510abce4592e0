"""Collect nvidia-smi's raw answers; the controller reads them."""

import shutil
from typing import List, Optional

from . import background, shell, system
from .problem import Json

# WSL's own copy first: sudo and sshd leave it off PATH, and a Linux driver's copy shadows it.
WSL_LIB = "/usr/lib/wsl/lib"
_SEARCH_PATH = f"{WSL_LIB}:{shell.SYSTEM_PATH}"
_FIELDS = "driver_version,pci.device_id,name"
_TIMEOUT_S = 20


def find() -> Optional[str]:
    return shutil.which("nvidia-smi", path=_SEARCH_PATH if system.IS_LINUX else None)


def observe() -> Optional[Json]:
    path = find()
    return _answers(path) if path else None


def _answers(path: str) -> Json:
    def query(fields: str) -> shell.Result:
        return _run([path, "--query-gpu=" + fields, "--format=csv,noheader"])

    banner = background.start(_run, [path])
    rows = query(_FIELDS + ",compute_cap")
    if "not a valid field" in rows.text:
        rows = query(_FIELDS)
    return {
        "path": path,
        "status": rows.status,
        "query": rows.out if rows.status == 0 else rows.text,
        # Only the head: the rest lists other people's processes.
        "banner": "\n".join(banner().out.splitlines()[:4]),
    }


def _run(argv: List[str]) -> shell.Result:
    # The libraries of a Linux driver, which we are here to purge, must not hide the GPU from us.
    own_libraries = {"LD_LIBRARY_PATH": WSL_LIB} if argv[0].startswith(WSL_LIB) else {}
    return shell.run(argv, shell.environment(own_libraries), _TIMEOUT_S)
