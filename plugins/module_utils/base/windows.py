"""Look at Windows from inside WSL, and change nothing there."""

import json
import os
import re
import shutil
from typing import Optional, Sequence

from . import shell
from .typed import TypedDict

_LIMIT_S = 10
_NOBODY = 65534
_POWERSHELL = "/Windows/System32/WindowsPowerShell/v1.0/powershell.exe"
_LIST_DISTROS = (
    "[Console]::OutputEncoding = [Text.Encoding]::UTF8; ConvertTo-Json -Compress @("
    r"Get-ItemProperty HKCU:\Software\Microsoft\Windows\CurrentVersion\Lxss\* "
    "| Select-Object DistributionName, BasePath)"
)


class Drive(TypedDict):
    letter: str
    free_bytes: int
    is_guess: bool


def run(argv: Sequence[str], limit_s: float = _LIMIT_S) -> shell.Result:
    """Run a program of Windows', never as root: every user can write to those drives."""

    def give_up_root() -> None:
        os.setgroups([])
        os.setgid(_NOBODY)
        os.setuid(_NOBODY)

    return shell.run(argv, timeout=limit_s, before_exec=give_up_root if os.geteuid() == 0 else None)


def find_drive() -> Optional[Drive]:
    """Describe the drive that holds this distro's disk. Where Windows does not say, guess C:."""
    known = _ask_for_drive()
    for letter in filter(None, [known, "C:"]):
        mount = _find_mount(letter)
        if os.path.ismount(mount):
            free = shutil.disk_usage(mount).free
            return {"letter": letter, "free_bytes": free, "is_guess": letter != known}
    return None


def _find_mount(letter: str) -> str:
    result = shell.run(["wslpath", "-u", letter + "\\"], timeout=_LIMIT_S)
    return result.out.strip().rstrip("/") if result.status == 0 else "/mnt/" + letter[0].lower()


def _ask_for_drive() -> Optional[str]:
    # sudo and sshd drop the variable, but the distro's name is also in the path of its root.
    root = shell.run(["wslpath", "-w", "/"], timeout=_LIMIT_S).out
    name = os.environ.get("WSL_DISTRO_NAME") or root.strip().rstrip("\\").rpartition("\\")[2]
    result = run([_find_mount("C:") + _POWERSHELL, "-NoProfile", "-Command", _LIST_DISTROS])
    try:
        distros = json.loads(result.out.lstrip("\ufeff"))
        path = next(distro["BasePath"] for distro in distros if distro["DistributionName"] == name)
        letter = re.match(r"(?:\\\\\?\\)?([A-Za-z]:)", path)
    except (ValueError, KeyError, TypeError, StopIteration):
        return None
    return letter.group(1).upper() if letter else None
