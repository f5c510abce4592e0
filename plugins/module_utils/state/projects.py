"""Tell which project a file or an environment belongs to. A project is known by its folder."""

import glob
import json
import os
from typing import Optional
from urllib.parse import unquote, urlsplit

from ..base import files, layout

_MARKERS = (".git", "pyproject.toml", "setup.py", "wslcuda.yml")


def find_root(path: str, home: str) -> str:
    """Return the nearest folder that is marked as a project's, else the file's own."""
    path = os.path.realpath(path)
    start = path if os.path.isdir(path) else os.path.dirname(path)
    is_subfolder = os.path.basename(start) == "requirements"
    return find_marked(start, home) or layout.to_slashes(
        os.path.dirname(start) if is_subfolder else start
    )


def find_marked(start: str, home: str) -> Optional[str]:
    folder = os.path.realpath(start)
    # A home with a .git is one of dotfiles, and no project.
    while folder not in (os.path.realpath(home), os.path.dirname(folder)):
        if _is_marked(folder):
            return layout.to_slashes(folder)
        folder = os.path.dirname(folder)
    return None


def find_for_environment(venv: str, home: str) -> Optional[str]:
    """Return the project that an environment lies in, or that is installed there as editable."""
    parent = os.path.dirname(venv)
    is_inside = _is_marked(parent) or os.path.exists(parent + "/requirements.txt")
    if is_inside and os.path.realpath(parent) != os.path.realpath(home):
        return find_root(parent, home)
    pattern = (
        f"{glob.escape(venv)}/{layout.get_site_packages(venv, '3*')}/*.dist-info/direct_url.json"
    )
    sources = (_read_editable_source(path) for path in sorted(glob.glob(pattern)))
    return next((find_root(source, home) for source in sources if source), None)


def _is_marked(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in _MARKERS)


def _read_editable_source(direct_url: str) -> Optional[str]:
    try:
        origin = json.loads(files.read_text(direct_url) or "")
        path = unquote(urlsplit(origin["url"]).path) if origin["dir_info"]["editable"] else ""
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    path = path[1:] if layout.is_windows(path[1:]) else path
    return path if os.path.isdir(path) else None
