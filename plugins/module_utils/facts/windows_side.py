"""Read what Windows gives WSL: memory, disk and the GPU. Nothing there is changed."""

import configparser
import os
import re
import shutil
from typing import List, Optional

from ..base import files, windows
from ..base.typed import TypedDict

_TOOLS = ("nvcc", "cmake", "ninja")
_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}


class Config(TypedDict, total=False):
    config_memory_bytes: Optional[int]
    config_error: str
    gpu_off_in: str


class WindowsSide(Config, total=False):
    drive: Optional[windows.Drive]
    memory_bytes: Optional[int]
    vm_memory_bytes: int
    is_config_newer: bool
    on_drives: List[str]


def observe() -> WindowsSide:
    answer = windows.ask()
    total = re.findall(r"(?m)^MemTotal: +(\d+)", files.read_text("/proc/meminfo") or "")
    side: WindowsSide = {
        "drive": windows.find_drive(answer),
        "memory_bytes": answer.memory_bytes,
        "vm_memory_bytes": int(total[0]) * 1024,
    }
    path = windows.to_linux_path(answer.profile) + "/.wslconfig" if answer.profile else ""
    content = files.read_bytes(path) if path else None
    if content is not None:
        boot = re.findall(r"(?m)^btime (\d+)", files.read_text("/proc/stat") or "")
        side = {**side, **parse_config(content)}
        side["is_config_newer"] = bool(boot) and os.path.getmtime(path) > int(boot[0])
    own = _parse_ini(files.read_bytes("/etc/wsl.conf") or b"")
    if own and own.get("gpu", "enabled", fallback="") == "false":
        side["gpu_off_in"] = "/etc/wsl.conf"
    return side


def parse_config(content: bytes) -> Config:
    if content[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return {"config_error": "is saved as UTF-16"}
    ini = _parse_ini(content)
    if ini is None:
        return {"config_error": "has a line that is no setting under a [section]"}
    written = ini.get("wsl2", "memory", fallback="").strip('"')
    size = re.fullmatch(r"(\d+) ?([kmgt]?)b?", written)
    if written and not size:
        return {"config_error": "has a memory= that is no size, such as 24GB"}
    config: Config = {
        "config_memory_bytes": int(size.group(1)) << _UNITS[size.group(2)] if size else None
    }
    if ini.get("wsl2", "gpusupport", fallback="") == "false":
        config["gpu_off_in"] = ".wslconfig"
    return config


def list_on_drives(prefix: str, search_path: str, mountinfo: str) -> List[str]:
    """List which of the environment and the build tools lie on a Windows drive."""
    mounts = {
        point.replace("\\040", " ").rstrip("/") + "/": kind
        for point, kind in re.findall(r"(?m)^(?:\S+ ){4}(\S+) .*? - (.*)", mountinfo)
    }

    def is_on_drive(path: str) -> bool:
        above = [point for point in mounts if (os.path.realpath(path) + "/").startswith(point)]
        kind = mounts[max(above, key=len)] if above else ""
        return bool(re.match(r"drvfs |virtiofs |9p .*aname=drvfs", kind))

    tools = (shutil.which(name, path=search_path) for name in _TOOLS)
    return [path for path in (prefix, *tools) if path and is_on_drive(path)]


def _parse_ini(content: bytes) -> Optional[configparser.RawConfigParser]:
    ini = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    lines = content.decode("utf-8-sig", "replace").lower().splitlines()
    try:
        ini.read_string("\n".join(line.strip() for line in lines))
    except configparser.Error:
        return None
    return ini
