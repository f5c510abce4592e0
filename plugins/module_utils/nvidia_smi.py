"""Collect nvidia-smi's raw answers; the controller reads them."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import Optional

from . import shell
from .problem import Json

# WSL's own copy first: sudo and sshd leave it off PATH, and a Linux driver's copy shadows it.
_SEARCH_PATH = "/usr/lib/wsl/lib:" + shell.SYSTEM_PATH
_FIELDS = "driver_version,pci.device_id,name"
_TIMEOUT_S = 20


def observe() -> Optional[Json]:
    path = shutil.which("nvidia-smi", path=_SEARCH_PATH)
    if path is None:
        return None
    with ThreadPoolExecutor() as pool:
        banner = pool.submit(shell.run, [path], timeout=_TIMEOUT_S)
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
    return shell.run([path, "--query-gpu=" + fields, "--format=csv,noheader"], timeout=_TIMEOUT_S)
