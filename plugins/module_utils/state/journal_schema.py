"""The journal's files. A file is read only if it has, to the last field, the shape given here."""

import json
from typing import Any, Dict

from ..base.problem import Json

FORMAT = 1
MAX_BYTES = 64 << 20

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
_SHAPES: Dict[str, Dict[str, Any]] = {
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


def build_empty(kind: str) -> Json:
    blanks = {
        key: None if isinstance(shape, tuple) else type(shape)()
        for key, shape in _SHAPES[kind].items()
    }
    return {"format": FORMAT, **blanks}


def parse(raw: bytes, kind: str) -> Json:
    """Raises Newer, or ValueError."""
    try:
        content: Json = json.loads(raw.decode())
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    if not _has_shape(content, {"format": int}):
        raise ValueError("it names no format")
    if content["format"] > FORMAT:
        raise NewerFormat(content["format"])
    for key, shape in _SHAPES[kind].items():
        if not _has_shape(content, {key: shape}):
            raise ValueError(f"its {key} cannot be read")
    return content


def _has_shape(value: Any, shape: Any) -> bool:
    if isinstance(shape, tuple):
        return any(_has_shape(value, each) for each in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_has_shape(each, shape[0]) for each in value)
    if not isinstance(shape, dict):
        return value is None if shape is None else type(value) is shape
    if not isinstance(value, dict):
        return False
    if "*" in shape:
        return all(_has_shape(each, shape["*"]) for each in value.values())
    return all(key in value and _has_shape(value[key], each) for key, each in shape.items())
