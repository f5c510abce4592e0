"""Keep what `run` has found for `doctor`: the finding and its requirements, and none of the log."""

import contextlib
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wslcuda.target.base import files, system


class Failure(NamedTuple):
    code: str
    specs: list[str]
    versions: Mapping[str, str | None]
    """Those of the specs' packages then. It holds only while they are the same."""
    command: int


def write(
    venv: str,
    command: Sequence[str],
    code: str,
    specs: Sequence[str],
    versions: Mapping[str, str | None],
) -> None:
    failure = Failure(code, list(specs), versions, _hash(command))
    with contextlib.suppress(OSError):
        files.write(_get_path(venv), json.dumps(failure).encode())


def read(venv: str) -> Failure | None:
    try:
        code, specs, versions, command = json.loads(files.read_text(_get_path(venv)) or "")
        return Failure(str(code), list(map(str, specs)), dict(versions), command)
    except (ValueError, TypeError):
        return None


def forget(venv: str, command: Sequence[str]) -> None:
    """The same command has worked."""
    if (failure := read(venv)) and failure.command == _hash(command):
        with contextlib.suppress(OSError):
            os.unlink(_get_path(venv))


def _get_path(venv: str) -> str:
    return f"{system.get_cache(system.find_caller()['home'])}/failures/{_hash([venv])}.json"


def _hash(words: Sequence[str]) -> int:
    return zlib.crc32(os.fsencode("\0".join(words)))
