"""Find the folders in which wslcuda keeps a toolkit, a gcc, Python's headers or conda's packages.

There is one store for the system and one in each home. A folder is whole if it has its note and
every file that the note names.
"""

import glob
import os
import re
from typing import Dict, List, Optional, Sequence

from ..base import notes
from ..base.typed import TypedDict
from ..installers.installer_options import LockedWheel
from ..nvidia import compiler, toolkit_state

SYSTEM = compiler.PRIVATE_ROOT
NOTE = "wslcuda.json"
_NAME = r"cuda-\d+\.\d|gcc-\d+|python-3\.\d+t?|conda-[0-9a-f]{12}"

Pins = Dict[str, LockedWheel]


class Package(LockedWheel):
    """This is one file of a folder's source. uv finds the URL and the size of a wheel itself."""

    name: str
    url: Optional[str]
    size: int


class Note(TypedDict):
    source: str
    packages: Pins
    has_libraries: bool  # Whether a toolkit has those that torch's headers include.
    key_files: List[str]
    run: Optional[str]  # The one that first made it.


class Folder(TypedDict):
    path: str
    note: Optional[Note]
    is_whole: bool
    compiler_links: Dict[str, Optional[str]]


def get_root(home: str) -> str:
    return home + "/.local/share/wslcuda"


def get_toolkit_path(home: str, series: str) -> str:
    return f"{get_root(home)}/cuda-{series}"


def get_headers_path(home: str, python: str) -> str:
    return f"{get_root(home)}/python-{python}"


def observe(home: str) -> List[Folder]:
    """List the folders of the system's store and of this home's."""
    return [*list_folders(SYSTEM), *list_folders(get_root(home))]


def list_folders(root: str) -> List[Folder]:
    paths = sorted(glob.glob(glob.escape(root) + "/*-*"))
    return [describe(path) for path in paths if re.fullmatch(_NAME, os.path.basename(path))]


def describe(path: str) -> Folder:
    note = _read_note(path)
    is_whole = bool(note and all(os.path.exists(f"{path}/{name}") for name in note["key_files"]))
    links = toolkit_state.read_compiler_links(path)
    return {"path": path, "note": note, "is_whole": is_whole, "compiler_links": links}


def find_whole(folders: Sequence[Folder], path: str, pins: Optional[Pins] = None) -> Optional[Note]:
    """Return the note of the folder at `path`, if that is whole and holds what `pins` name."""
    for folder in folders:
        note = folder["note"]
        if note and folder["path"] == path and folder["is_whole"]:
            return note if not pins or pins == note["packages"] else None
    return None


def build_pins(packages: Sequence[Package]) -> Pins:
    return {
        package["name"]: {"version": package["version"], "sha256": package["sha256"]}
        for package in sorted(packages, key=lambda package: package["name"])
    }


def _read_note(path: str) -> Optional[Note]:
    stored = notes.read(f"{path}/{NOTE}", "folder")
    if not isinstance(stored, dict):
        return None
    try:
        return {
            "source": str(stored["source"]),
            "packages": {
                name: {"version": str(pin["version"]), "sha256": list(map(str, pin["sha256"]))}
                for name, pin in stored["packages"].items()
            },
            "has_libraries": bool(stored["has_libraries"]),
            "key_files": list(map(str, stored["key_files"])),
            "run": str(stored["run"]) if stored["run"] else None,
        }
    except (KeyError, TypeError, AttributeError):
        return None
