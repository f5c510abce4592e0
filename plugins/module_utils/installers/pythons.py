"""The Pythons on a host, with their versions as wheels are tagged: 3.13, or 3.13t."""

import glob
import os
import re
import shutil
import sys
from typing import List, Optional

from ..base import layout, shell, system
from ..base.problem import Json

_PRINT_VERSION = (
    "import platform, sys, sysconfig; print('%d.%d' % sys.version_info[:2]"
    " + 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED')),"
    " 'Rosetta' * (platform.machine() == 'x86_64' and 'ARM64' in platform.version()))"
)


def observe(owner: Json, asked: Optional[str]) -> List[Json]:
    found = _list_on_linux(owner) if system.IS_LINUX else _list_on_desktop()
    answer = describe(system.expand_path(asked, owner)) if asked else None
    return found + ([{**answer, "origin": "asked"}] if answer else [])


def describe(path: str) -> Optional[Json]:
    """Ask a Python for its version. That runs it, so root must have become its owner."""
    answer = shell.run([path, "-I", "-c", _PRINT_VERSION], timeout=20)
    match = re.fullmatch(r"(3\.\d+t?)( Rosetta)?", answer.out.strip())
    if answer.status != 0 or match is None:
        return None
    return {"path": path, "version": match.group(1), "is_emulated": bool(match.group(2))}


def find_system_python(version: str) -> Optional[str]:
    """Of the system's own."""
    if system.IS_LINUX:
        return "/usr/bin/python" + version if os.path.exists("/usr/bin/python" + version) else None
    same = (
        each
        for each in _list_on_desktop()
        if each["version"] == version and not each["is_emulated"]
    )
    return next((str(each["path"]) for each in same), None)


def _list_on_linux(owner: Json) -> List[Json]:
    found = []
    patterns = (
        ("system", "/usr/bin/python3.*"),
        ("uv", glob.escape(owner["home"]) + "/.local/share/uv/python/cpython-*/bin/python3.*"),
    )
    for origin, pattern in patterns:
        for path in sorted(glob.glob(pattern)):
            match = re.fullmatch(r"python(3\.\d+t?)", os.path.basename(path))
            if match:
                is_default = path == os.path.realpath("/usr/bin/python3")
                kind = "default" if is_default else origin
                found.append({"path": path, "version": match.group(1), "origin": kind})
    return found


def _list_on_desktop() -> List[Json]:
    """The one on PATH, the one that runs this, and those that their installers have registered."""
    if os.name == "nt":
        registered = re.findall(
            r"(?m)([A-Za-z]:\\.*\.exe)$", shell.run(["py", "-0p"], timeout=20).out
        )
    else:
        registered = glob.glob("/opt/homebrew/bin/python3.[0-9][0-9]")
    usual = shutil.which("python" if os.name == "nt" else "python3")
    paths = filter(None, [usual, getattr(sys, "_base_executable", None), *registered])
    answers = filter(None, map(describe, dict.fromkeys(map(layout.to_slashes, paths))))
    return [
        {**each, "origin": "system" if rank else "default"} for rank, each in enumerate(answers)
    ]
