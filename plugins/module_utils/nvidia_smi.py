"""Collect nvidia-smi's raw answers; the controller reads them."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import Optional

from . import shell
from .problem import Json

# WSL's own copy first: sudo and sshd leave it off PATH, and a Linux driver's copy shadows it.
_WSL_FOLDER = "/usr/lib/wsl/lib"
_SEARCH_PATH = f"{_WSL_FOLDER}:{shell.SYSTEM_PATH}"
_FIELDS = "driver_version,pci.device_id,name"
_TIMEOUT_S = 20


def observe() -> Optional[Json]:
    path = shutil.which("nvidia-smi", path=_SEARCH_PATH)
    if path is None:
        return None
    with ThreadPoolExecutor() as pool:
        banner = pool.submit(_ask, path)
        query = _query(path, _FIELDS + ",compute_cap")
        if "not a valid field" in query.text:
            query = _query(path, _FIELDS)
    return {
        "path": path,
        "status": query.status,
        "query": query.out if query.status == 0 else query.text,
        # Only the head: the rest lists other people's processes.
        "banner": "\n".join(banner.result().out.splitlines()[:4]),
    }


def _query(path: str, fields: str) -> shell.Result:
    return _ask(path, "--query-gpu=" + fields, "--format=csv,noheader")


def _ask(path: str, *words: str) -> shell.Result:
    # The libraries of a Linux driver, which we are here to purge, must not hide the GPU from us.
    own_libraries = {"LD_LIBRARY_PATH": _WSL_FOLDER} if path.startswith(_WSL_FOLDER) else {}
    return shell.run([path, *words], shell.environment(own_libraries), _TIMEOUT_S)
