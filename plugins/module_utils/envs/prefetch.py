"""Fill uv's cache with the wheels while apt works. If that fails, the torch role fetches them."""

import os
import shutil
from typing import List, Optional

from ..base import cli_socket, failure_hints, path_lock, system, windows
from ..base.problem import Problem
from ..base.system import Account
from ..installers import matched_set, uv_cache, uv_download
from ..installers.uv import Prefetcher
from . import venv_files
from .venv_options import DownloadOptions

# dpkg must not find the disk filled under it.
MIN_FREE_BYTES = 25 << 30


def run(wanted: DownloadOptions, user: Optional[str], watcher_name: str) -> List[str]:
    """Fetch the wheels, and return the reasons if that was not done."""
    owner = system.find_owner(user)
    system.become(owner)
    os.environ[cli_socket.VARIABLE] = watcher_name
    if shutil.disk_usage(owner["home"]).free < MIN_FREE_BYTES:
        return [f"{owner['home']} has less than {MIN_FREE_BYTES >> 30} GiB free."]
    drive = windows.find_drive() if system.observe()["wsl"] else None
    if drive and drive["free_bytes"] < MIN_FREE_BYTES:
        return [f"Windows' drive {drive['letter']} has less than {MIN_FREE_BYTES >> 30} GiB free."]
    try:
        _fetch(wanted, owner)
    except OSError as error:
        return [failure_hints.from_os_error(error).message]
    except Problem as problem:
        return [] if problem.code == "interrupted" else [problem.message, *problem.evidence]
    return []


def _fetch(wanted: DownloadOptions, owner: Account) -> None:
    folder = _get_folder(owner)
    os.makedirs(folder, exist_ok=True)
    with path_lock.hold(folder):
        program = uv_download.ensure(owner["home"], wanted["uv"], wanted["pypi_mirror"])
        uv = Prefetcher(program, folder + "/target", wanted, wanted["python_version"])
        pins = [f"{name}=={version}" for name, version in wanted["packages"].items()]
        shutil.rmtree(uv.root, ignore_errors=True)  # A kill leaves it.
        try:
            with uv_cache.recording():
                uv.install(wanted["extras"])
                matched_set.install(uv, pins, venv_files.list_caps(wanted), wanted["index_url"])
        finally:
            shutil.rmtree(uv.root, ignore_errors=True)


def wait(owner: Account) -> None:
    """Wait until no prefetch of this user's is running."""
    if os.path.isdir(_get_folder(owner)):
        with path_lock.hold(_get_folder(owner)):
            pass


def _get_folder(owner: Account) -> str:
    return f"{system.get_cache(owner['home'])}/prefetch"
