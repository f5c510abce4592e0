"""Read a project's files, here or on the host that has the project."""

import functools
import json
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wslcuda import lockfile, stored
from wslcuda.results import UsageError
from wslcuda.target.base import user_files
from wslcuda.target.state import project_files

if TYPE_CHECKING:
    from wslcuda.target.state.project_files import Listing

MAX_BYTES = 4 << 20
MAX_LEVELS = 20


class Reader:
    """This reads on this machine, with the rights of whoever called sudo."""

    def read_bytes(self, path: str, was_typed: bool) -> bytes:
        return stored.read_bytes(path, get_limit(path), was_typed)

    def list_folder(self, path: str) -> "Listing":
        return user_files.call(project_files.list_folder, user_files.expand_home(path))

    def find_projects(self, folder: str, patterns: list[str]) -> list[str]:
        return user_files.call(project_files.find_projects, folder, patterns)

    def read_text(self, path: str, was_typed: bool = False) -> str:
        raw = self.read_bytes(path, was_typed)
        return raw.decode(json.detect_encoding(raw), "replace")  # PowerShell writes UTF-16.


def get_limit(path: str) -> int:
    return stored.MAX_BYTES if path.endswith(".lock") or lockfile.is_pylock(path) else MAX_BYTES


@functools.lru_cache(maxsize=8)  # A lock takes a good part of a second.
def parse_toml(text: str, path: str) -> Mapping[str, object]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None


def locate(text: str, path: str, *patterns: str) -> str:
    """Name the file with the line of the first pattern that it has. TOML's parser keeps none."""
    for pattern in patterns:
        if match := re.search(r"(?m)^[^#\n]*?" + pattern, text):
            return f"{path}, line {text.count(chr(10), 0, match.end()) + 1}"
    return path
