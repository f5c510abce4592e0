"""Find the Pythons on a host, with their versions as wheels are tagged: 3.13, or 3.13t."""

import glob
import os
import re
import shutil
import sys
from typing import List, Optional

from ..base import files, layout, shell, system
from ..base.system import Account
from ..base.typed import TypedDict

_PRINT_VERSION = (
    "import platform, sys, sysconfig; print('%d.%d' % sys.version_info[:2]"
    " + ('t' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''),"
    " 'Rosetta' if platform.machine() == 'x86_64' and 'ARM64' in platform.version() else '')"
)


class _Python(TypedDict):
    path: str
    version: str
    origin: str  # "default", "system", "uv" or "asked".


class Python(_Python, total=False):
    is_emulated: bool  # An Intel Python under Rosetta. Known only of one that was run.
    has_headers: bool


def observe(owner: Account, asked: Optional[str]) -> List[Python]:
    """List the Pythons in the usual places, and the one at the path `asked`."""
    pythons = _list_on_linux(owner) if system.IS_LINUX else _list_on_desktop()
    named = describe(system.expand_path(asked, owner)) if asked else None
    return [
        {**python, "has_headers": has_headers(python["path"], python["version"])}
        for python in ([*pythons, named] if named else pythons)
    ]


def has_headers(path: str, version: str) -> bool:
    """Tell, without running it, whether the Python at `path` has its Python.h."""
    program = os.path.realpath(path)
    # A venv's Python may be a copy, and its pyvenv.cfg then tells of what.
    settings = files.read_text(os.path.dirname(os.path.dirname(program)) + "/pyvenv.cfg") or ""
    base = re.search(r"(?m)^home *= *(.*)", settings)
    prefix = os.path.dirname(base.group(1) if base else os.path.dirname(program))
    return not system.IS_LINUX or os.path.exists(f"{prefix}/include/python{version}/Python.h")


def describe(path: str) -> Optional[Python]:
    """Ask a Python for its version. That runs it, so root must have become its owner."""
    answer = shell.run([path, "-I", "-c", _PRINT_VERSION], timeout=20)
    match = re.fullmatch(r"(3\.\d+t?)( Rosetta)?", answer.out.strip())
    if answer.status != 0 or match is None:
        return None
    return {
        "path": path,
        "version": match.group(1),
        "is_emulated": bool(match.group(2)),
        "origin": "asked",
    }


def find_system_python(version: str) -> Optional[str]:
    """Return the path of the system's own Python of that version."""
    if system.IS_LINUX:
        path = "/usr/bin/python" + version
        return path if os.path.exists(path) else None
    for python in _list_on_desktop():
        if python["version"] == version and not python["is_emulated"]:
            return python["path"]
    return None


def _list_on_linux(owner: Account) -> List[Python]:
    pythons: List[Python] = []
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
                pythons.append({"path": path, "version": match.group(1), "origin": kind})
    return pythons


def _list_on_desktop() -> List[Python]:
    """List the Python on PATH, the one that runs this, and those that installers registered."""
    if os.name == "nt":
        registered = re.findall(
            r"(?m)([A-Za-z]:\\.*\.exe)$", shell.run(["py", "-0p"], timeout=20).out
        )
    else:
        registered = glob.glob("/opt/homebrew/bin/python3.[0-9][0-9]")
    usual = shutil.which("python" if os.name == "nt" else "python3")
    paths = filter(None, [usual, getattr(sys, "_base_executable", None), *registered])
    pythons = filter(None, map(describe, dict.fromkeys(map(layout.to_slashes, paths))))
    return [
        {**python, "origin": "system" if rank else "default"} for rank, python in enumerate(pythons)
    ]
