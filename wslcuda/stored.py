"""Read and write the JSON files that users keep and pass on: lock files and snapshots."""

import json
import os
from pathlib import Path
from typing import TypeVar

import msgspec

from wslcuda.results import UsageError
from wslcuda.target import causes, files

MOST_BYTES = 16 << 20
T = TypeVar("T")


def read(path: str, kind: type[T], what: str, newest_format: int) -> T:
    try:
        with open(path, "rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MOST_BYTES:
        raise UsageError(f"{path} is larger than {MOST_BYTES >> 20} MiB, so it is no {what}")
    try:
        # json reads past a BOM, and reads UTF-16.
        content = json.loads(raw)
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > newest_format:
            message = f"{path} was written by a newer wslcuda (format {version})"
            raise UsageError(message, "Upgrade wslcuda.")
        return msgspec.convert(content, kind)
    except UsageError:
        raise
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a {what}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} is no {what}: {str(error)[:200]}") from None


def write(path: str | os.PathLike[str], content: object) -> str:
    """Its full path. A file that is there stays whole until the new one is."""
    place = Path(path).resolve()
    text = json.dumps(msgspec.to_builtins(content), indent=1) + "\n"
    try:
        if place.exists() and not place.is_file():
            raise UsageError(f"{path} is not a plain file")
        files.write(str(place), text.encode())
    except OSError as error:
        raise causes.of_os_error(OSError(error.errno, error.strerror, str(path))) from None
    return str(place)
