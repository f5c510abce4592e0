"""Say where things are in an environment. Its path alone tells whether it is on Windows.

Paths have forward slashes everywhere, which Windows takes too.
"""

import ntpath
import os
import posixpath
import re
from pathlib import PurePosixPath, PureWindowsPath
from typing import Tuple


def is_windows(path: str) -> bool:
    return bool(re.match("[A-Za-z]:/", path)) or (os.name == "nt" and path.startswith("//"))


def to_slashes(path: str) -> str:
    """Return a path of this system's with forward slashes."""
    return path.replace(os.sep, "/")


def make_absolute(path: str) -> str:
    return posixpath.normpath(path) if is_windows(path) else to_slashes(os.path.abspath(path))


def to_url(path: str) -> str:
    return (PureWindowsPath if is_windows(path) else PurePosixPath)(path).as_uri()


def get_scripts_folder(venv: str) -> str:
    return venv + ("/Scripts" if is_windows(venv) else "/bin")


def get_python(venv: str) -> str:
    if not is_windows(venv):
        return venv + "/bin/python"
    return venv + ("" if os.path.isdir(venv + "/conda-meta") else "/Scripts") + "/python.exe"


def get_site_packages(venv: str, version: str) -> str:
    """Return the path of site-packages, relative to `venv`."""
    return "Lib/site-packages" if is_windows(venv) else f"lib/python{version}/site-packages"


def get_pip_conf(venv: str) -> str:
    """Return the path of pip's configuration, relative to `venv`."""
    return "pip.ini" if is_windows(venv) else "pip.conf"


def list_wheel_folders(venv: str) -> Tuple[str, ...]:
    """List the folders, relative to `venv`, that a wheel can put files in."""
    if is_windows(venv):
        return ("Scripts", "Include", "Lib", "Library", "share")
    return ("bin", "include", "lib", "share")


def to_extended_path(path: str) -> str:
    """Spell a Windows path so that it may pass 260 characters. Such a path takes no slashes."""
    if not is_windows(path):
        return path
    spelled = ntpath.normpath(path)
    return "\\\\?\\" + ("UNC" + spelled[1:] if spelled.startswith("\\") else spelled)
