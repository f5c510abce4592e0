"""Fill uv's cache with the wheels while apt works. A failure here is the torch role's to report."""

import contextlib
import os
import shutil
from typing import Optional

from . import system, uv_download, venv_files, venv_lock, watcher
from .problem import Json, Problem
from .uv import Uv

# dpkg must not find the disk filled under it.
_ROOMY_BYTES = 25 << 30


def run(wanted: Json, user: Optional[str], watcher_name: str) -> None:
    owner = system.owner(user)
    system.become(owner)
    os.environ[watcher.VARIABLE] = watcher_name
    if shutil.disk_usage(owner["home"]).free < _ROOMY_BYTES:
        return
    with contextlib.suppress(Problem, OSError):
        folder = _folder(owner)
        os.makedirs(folder, exist_ok=True)
        with venv_lock.held(folder):
            uv = Uv(uv_download.ensure(owner["home"], wanted["uv"], wanted["pypi_mirror"]), wanted)
            try:
                uv.fetch(wanted["extras"], None, folder + "/target")
                uv.fetch(venv_files.constraints(wanted), wanted["index_url"], folder + "/target")
            finally:
                shutil.rmtree(folder + "/target", ignore_errors=True)


def wait(owner: Json) -> None:
    if os.path.isdir(_folder(owner)):
        with venv_lock.held(_folder(owner)):
            pass


def _folder(owner: Json) -> str:
    return f"{owner['home']}/.cache/wslcuda/prefetch"
