"""Declare the journal's files. One is read only if it has, to the last field, the shape here.

The TypedDicts say it to the type checker, and `_SHAPES` to `parse`.
"""

import json
from typing import Dict, List, Optional

from ..base.typed import TypedDict

FORMAT = 1
MAX_BYTES = 64 << 20


class FileEntry(TypedDict):
    """`was` and `becomes` are states as `backups.read_state` gives them."""

    was: Optional[str]
    saved: Optional[str]
    mode: Optional[int]
    owner: List[int]
    becomes: List[Optional[str]]


class _PackageEntry(TypedDict):
    was: Optional[str]
    becomes: Optional[str]
    was_auto: bool
    was_known: bool  # To dpkg, if only by its configuration files.


class PackageEntry(_PackageEntry, total=False):
    """`was` and `becomes` are versions. Older journals lack `left_auto`."""

    left_auto: bool


class Alternatives(TypedDict):
    """This is one group of update-alternatives. `pinned` is its choice if that is manual."""

    pinned: Optional[str]
    paths: List[str]


class DefaultToolkit(TypedDict):
    link: Optional[str]
    path: Optional[str]
    groups: Dict[str, Alternatives]


class _CreatedEnvironment(TypedDict):
    had_folder: bool


class CreatedEnvironment(_CreatedEnvironment, total=False):
    digests: Dict[str, Optional[str]]  # Of its first files, in a journal from before manifests.


class _InstallChanges(TypedDict):
    packages: Dict[str, List[Optional[str]]]  # Each one's old and new version.
    paths: List[str]


class InstallChanges(_InstallChanges, total=False):
    present: Dict[str, str]  # Each version before the install. Older journals lack it.


class CreatedFolder(TypedDict):
    digest: str  # Of its files' sizes and times. Empty where it has a manifest.
    had_folder: bool
    earlier: Optional[str]


class RunPlan(TypedDict):
    """The controller defines the fields of the stack, the steps and the record."""

    owner: Optional[str]
    stack: Optional[Dict[str, object]]
    steps: List[Dict[str, object]]
    record: Optional[Dict[str, object]]


class RunJournal(RunPlan):
    format: int
    started: Optional[str]


class FilesJournal(TypedDict):
    format: int
    files: Dict[str, FileEntry]


class SystemJournal(FilesJournal):
    packages: Dict[str, PackageEntry]
    default: Optional[DefaultToolkit]
    chosen_default: Optional[str]


class EnvironmentJournal(FilesJournal):
    created: Optional[CreatedEnvironment]
    install: Optional[InstallChanges]


class FolderJournal(TypedDict):
    format: int
    made: Optional[CreatedFolder]


# A tuple is a choice, a list has items of one shape, and "*" stands for every key.
_TEXT = (str, None)
_FILES = {
    "*": {
        "was": _TEXT,
        "saved": _TEXT,
        "mode": (int, None),
        "owner": [int],
        "becomes": [_TEXT],
    }
}
_GROUPS = {"*": {"pinned": _TEXT, "paths": [str]}}
_SHAPES: Dict[str, Dict[str, object]] = {
    "run": {
        "started": _TEXT,
        "owner": _TEXT,
        "stack": (dict, None),
        "steps": [dict],
        "record": (dict, None),
    },
    "system": {
        "files": _FILES,
        "packages": {"*": {"was": _TEXT, "becomes": _TEXT, "was_auto": bool, "was_known": bool}},
        "default": ({"link": _TEXT, "path": _TEXT, "groups": _GROUPS}, None),
        "chosen_default": _TEXT,
    },
    "environment": {
        "files": _FILES,
        "created": ({"had_folder": bool}, None),
        "install": ({"packages": {"*": [_TEXT]}, "paths": [str]}, None),
    },
    "folder": {"made": ({"digest": str, "had_folder": bool, "earlier": _TEXT}, None)},
}


class NewerFormat(Exception):
    pass


def build_empty(kind: str) -> Dict[str, object]:
    blanks = {
        key: None if isinstance(shape, tuple) else type(shape)()
        for key, shape in _SHAPES[kind].items()
    }
    return {"format": FORMAT, **blanks}


def parse(raw: bytes, kind: str) -> Dict[str, object]:
    """Return the content of a file of this kind, or raise NewerFormat or ValueError."""
    try:
        content = json.loads(raw.decode())
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    if not _has_shape(content, {"format": int}):
        raise ValueError("it names no format")
    if content["format"] > FORMAT:
        raise NewerFormat(content["format"])
    for key, shape in _SHAPES[kind].items():
        if not _has_shape(content, {key: shape}):
            raise ValueError(f"its {key} cannot be read")
    return dict(content)


def _has_shape(value: object, shape: object) -> bool:
    if isinstance(shape, tuple):
        return any(_has_shape(value, choice) for choice in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_has_shape(item, shape[0]) for item in value)
    if not isinstance(shape, dict):
        return value is None if shape is None else type(value) is shape
    if not isinstance(value, dict):
        return False
    if "*" in shape:
        return all(_has_shape(item, shape["*"]) for item in value.values())
    return all(key in value and _has_shape(value[key], field) for key, field in shape.items())
