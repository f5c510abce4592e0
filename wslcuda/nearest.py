"""Find the project that a folder is in, and its environment. `run` waits for this."""

import contextlib
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wslcuda.target import Problem
from wslcuda.target.base import files, layout, system
from wslcuda.target.state import record

_MARK = "wslcuda/constraints.txt"


class Place(NamedTuple):
    folder: str
    venv: str
    is_recorded: bool = True
    """False for one that this user's record does not know. It may have come with a clone."""
    is_whole_project: bool = False
    """Whether `up PATH` has made it."""
    files: Mapping[str, str] = {}
    """The digest of each dependency file, as the last `up` found it."""


def find(start: str = ".") -> Place | None:
    """Return the nearest folder, from `start` upwards, that has an environment of wslcuda's."""
    try:
        owner = system.find_owner()
        known = record.read(owner)["environments"]
    except (Problem, ImportError):  # A verb that needs the user or the record says what is wrong.
        return None
    folder = _resolve(start)
    # One in the home would be that of every folder.
    while folder not in (_resolve(owner["home"]), os.path.dirname(folder)):
        own = folder + "/.venv"
        recorded = [
            venv
            for venv, asked in known.items()
            if asked.get("project") == folder or _resolve(venv) == _resolve(own)
        ]
        # The one that was used last comes last.
        for venv in (each for each in [*recorded[::-1], own] if os.path.exists(f"{each}/{_MARK}")):
            digests = known.get(venv, {}).get("files", {})
            is_solved = os.path.exists(venv + "/wslcuda/resolution.json")
            is_whole = is_solved and bool(digests or _resolve(venv) == _resolve(own))
            return Place(folder, venv, venv in known, is_whole, digests)
        folder = os.path.dirname(folder)
    return None


def find_last() -> str | None:
    """Return the machine's last environment, unless it is one project's and this is another."""
    known = record.read(owner := system.find_owner())
    project = known["environments"].get(known["venv"] or "", {}).get("project")
    return None if is_another(project, owner["home"]) else known["venv"]


def is_another(project: str | None, home: str) -> bool:
    """Tell whether the working folder is in a project, and not in that one."""
    from wslcuda.target.state import projects

    return bool(project) and projects.find_marked(".", home) not in (None, project)


def hash_files(paths: Iterable[str]) -> dict[str, str]:
    """Hash what each file asks for. A comment, the order of lines, and a README's prose are not."""
    digests = {}
    for path in paths:
        with contextlib.suppress(OSError):
            lines = files.read_regular(path, 64 << 20).splitlines()
            if not path.endswith(".lock"):
                lines = sorted({re.sub(rb"(^|\s)#.*", b"", line).strip() for line in lines} - {b""})
            if path.lower().endswith((".md", ".rst")):
                lines = [line for line in lines if b"install " in line]
            digests[path] = str(zlib.crc32(b"\n".join(lines)))
    return digests


def list_changed(place: Place) -> list[str]:
    now = hash_files(place.files)
    return [path for path, digest in place.files.items() if now.get(path) != digest]


def _resolve(path: str) -> str:
    return layout.to_slashes(os.path.realpath(path))
