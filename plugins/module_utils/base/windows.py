"""Look at Windows from inside WSL, and change nothing there."""

import json
import os
import re
import shutil
from typing import NamedTuple, Optional, Sequence

from . import shell
from .typed import TypedDict

_LIMIT_S = 10
_NOBODY = 65534
_POWERSHELL = "/Windows/System32/WindowsPowerShell/v1.0/powershell.exe"
_QUERY = (
    "[Console]::OutputEncoding = [Text.Encoding]::UTF8; ConvertTo-Json -Compress -Depth 3 @{"
    r"Distros = @(Get-ItemProperty HKCU:\Software\Microsoft\Windows\CurrentVersion\Lxss\* "
    "| Select-Object DistributionName, BasePath); Profile = $env:UserProfile; "
    "Memory = (Get-CimInstance Win32_ComputerSystem).TotalPhysicalMemory}"
)


class Answer(NamedTuple):
    """This is what Windows says of itself. Without interop, it says nothing."""

    letter: Optional[str] = None  # Of the drive that holds this distro's disk.
    profile: Optional[str] = None
    memory_bytes: Optional[int] = None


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


def find_drive(answer: Optional[Answer] = None) -> Optional[Drive]:
    """Describe the drive that holds this distro's disk. Where Windows does not say, guess C:."""
    known = (answer or ask()).letter
    for letter in filter(None, [known, "C:"]):
        mount = _find_mount(letter)
        if os.path.ismount(mount):
            free = shutil.disk_usage(mount).free
            return {"letter": letter, "free_bytes": free, "is_guess": letter != known}
    return None


def _find_mount(letter: str) -> str:
    result = shell.run(["wslpath", "-u", letter + "\\"], timeout=_LIMIT_S)
    return result.out.strip().rstrip("/") if result.status == 0 else "/mnt/" + letter[0].lower()


def to_linux_path(path: str) -> str:
    return _find_mount(path[:2]) + path[2:].replace("\\", "/")


def ask() -> Answer:
    """Ask Windows, in one call of PowerShell that has a time limit and no input."""
    # sudo and sshd drop the variable, but the distro's name is also in the path of its root.
    root = shell.run(["wslpath", "-w", "/"], timeout=_LIMIT_S).out
    name = os.environ.get("WSL_DISTRO_NAME") or root.strip().rstrip("\\").rpartition("\\")[2]
    result = run([_find_mount("C:") + _POWERSHELL, "-NoProfile", "-Command", _QUERY])
    try:
        said = json.loads(result.out.lstrip("\ufeff"))
        paths = [each["BasePath"] for each in said["Distros"] if each["DistributionName"] == name]
        letter = re.match(r"(?:\\\\\?\\)?([A-Za-z]:)", "".join(paths))
        profile = re.fullmatch(r"[A-Za-z]:\\.*", said.get("Profile") or "")
        return Answer(
            letter.group(1).upper() if letter else None,
            profile.group() if profile else None,
            int(said.get("Memory") or 0) or None,
        )
    except (ValueError, KeyError, TypeError):
        return Answer()
