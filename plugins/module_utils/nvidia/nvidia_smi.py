"""Collect nvidia-smi's raw output. The controller parses it."""

import os
import shutil
import stat
from typing import List, Optional

from ..base import background, shell, system
from ..base.typed import TypedDict

# WSL's own copy first: sudo and sshd leave it off PATH, and a Linux driver's copy shadows it.
WSL_LIB = "/usr/lib/wsl/lib"
_SEARCH_PATH = shell.SYSTEM_PATH + ":/usr/local/nvidia/bin"
# The owner of a mount from outside a container's user namespace.
_UNMAPPED = 65534
_FIELDS = "driver_version,pci.device_id,name"
_TIMEOUT_S = 20


class SmiOutput(TypedDict):
    path: str
    status: int
    query: str
    banner: str


def find() -> Optional[str]:
    """Return the path of nvidia-smi. Root takes only one that no other user can replace."""
    if not system.IS_LINUX:
        return shutil.which("nvidia-smi")
    folders = [WSL_LIB, *os.get_exec_path(), *_SEARCH_PATH.split(":")]
    paths = (shutil.which("nvidia-smi", path=folder) for folder in folders if os.path.isabs(folder))
    return next((path for path in paths if path and (os.geteuid() or _is_root_only(path))), None)


def _is_root_only(path: str) -> bool:
    """Tell whether no other user can change what `path` leads to, by any link on the way."""
    parent = os.path.dirname(path)
    if parent == path:
        return True
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        target = os.path.join(os.path.realpath(parent), os.readlink(path).rstrip("/") or "/")
        return _is_safe_in_folder(parent, path) and _is_root_only(target)
    return not _is_open_to_others(path) and _is_safe_in_folder(parent, path)


def _is_safe_in_folder(folder: str, entry: str) -> bool:
    """Tell whether only root can replace `entry`. In a sticky folder, its owner alone can."""
    status = os.lstat(folder)
    is_sticky = bool(status.st_mode & stat.S_ISVTX) and status.st_uid == 0 and folder != entry
    if is_sticky and os.path.isdir(entry) and os.lstat(entry).st_uid == 0:
        return _is_safe_in_folder(os.path.dirname(folder), folder)
    return _is_root_only(folder)


def _is_open_to_others(path: str) -> bool:
    status = os.stat(path)
    if os.statvfs(path).f_flag & os.ST_RDONLY:
        return status.st_uid not in (0, _UNMAPPED)
    by_group = status.st_mode & stat.S_IWGRP and status.st_gid != 0
    return bool(status.st_uid != 0 or status.st_mode & stat.S_IWOTH or by_group)


def observe() -> Optional[SmiOutput]:
    path = find()
    return _collect_output(path) if path else None


def _collect_output(path: str) -> SmiOutput:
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
    return shell.run(argv, shell.build_environment(own_libraries), _TIMEOUT_S)
