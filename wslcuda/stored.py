"""Read and write the JSON files that users keep and pass on: lock files and snapshots."""

import json
import os
from collections.abc import Callable
from typing import TypeVar

import msgspec

from wslcuda.results import UsageError
from wslcuda.target import Problem
from wslcuda.target.base import failure_hints, user_files

MAX_BYTES = 16 << 20
T = TypeVar("T")


def read_bytes(path: str | os.PathLike[str], max_bytes: int, was_typed: bool = False) -> bytes:
    """Read one of the caller's files. A failure is bad usage."""
    try:
        return user_files.read(user_files.expand_home(os.fspath(path)), max_bytes, was_typed)
    except Problem as problem:
        raise UsageError(problem.message, problem.hint) from None


def read(path: str, kind: type[T], what: str, newest_format: int, was_typed: bool = False) -> T:
    return parse(read_bytes(path, MAX_BYTES, was_typed), path, kind, what, newest_format)


def parse(raw: str | bytes, path: str, kind: type[T], what: str, newest_format: int) -> T:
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


def write(
    path: str | os.PathLike[str],
    content: object,
    was_named: bool = True,
    warnings: list[str] | None = None,
) -> str:
    """Write `content` as JSON, and return the full path.

    A file of another kind that is there is backed up first, and named in `warnings`.
    """
    document = msgspec.to_builtins(content)
    fields = msgspec.structs.fields(content) if isinstance(content, msgspec.Struct) else ()
    optional = {field.name for field in fields if not field.required}

    def is_same_kind(raw: bytes) -> bool:
        try:
            earlier = json.loads(raw)
            return bool(set(earlier) - optional == set(document) - optional and earlier["format"])
        except (ValueError, TypeError, KeyError, RecursionError):
            return False

    return write_text(
        path, json.dumps(document, indent=1) + "\n", is_same_kind, was_named, warnings
    )


def write_text(
    path: str | os.PathLike[str],
    text: str,
    is_same_kind: Callable[[bytes], bool],
    was_named: bool,
    warnings: list[str] | None,
) -> str:
    try:
        saved = user_files.write(os.fspath(path), text.encode(), is_same_kind, was_named)
    except OSError as error:
        raise failure_hints.from_os_error(error) from None
    if saved and warnings is not None:
        warnings.append(f"{path} held something else, which is now in {saved}.")
    return str(user_files.call(os.path.realpath, os.fspath(path)))
