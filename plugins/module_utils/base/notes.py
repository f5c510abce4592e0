"""Read and write notes: small JSON files that hold a format number and one value.

Nothing relies on a note, so one that is absent, damaged or of another format counts as none.
"""

import json
from typing import List, Mapping

from . import files

FORMAT = 1


def read(path: str, key: str) -> object:
    """Return the value that the note holds under `key`, or None."""
    try:
        note = json.loads(files.read_text(path) or "")
    except (ValueError, RecursionError):
        return None
    return note.get(key) if isinstance(note, dict) and note.get("format") == FORMAT else None


def read_strings(path: str, key: str) -> List[str]:
    """Return the list that the note holds under `key`, or an empty one."""
    items = read(path, key)
    return [str(item) for item in items] if isinstance(items, list) else []


def write(path: str, key: str, value: object) -> None:
    write_several(path, {key: value})


def write_several(path: str, values: Mapping[str, object]) -> None:
    files.write(path, json.dumps({"format": FORMAT, **values}).encode())
