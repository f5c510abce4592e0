"""Read a project's files, here or on the host that has the project."""

import json
import re
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from wslcuda import stored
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
        return stored.read_bytes(path, MAX_BYTES, was_typed)

    def list_folder(self, path: str) -> "Listing":
        return user_files.call(project_files.list_folder, user_files.expand_home(path))

    def read_text(self, path: str, was_typed: bool = False) -> str:
        raw = self.read_bytes(path, was_typed)
        return raw.decode(json.detect_encoding(raw), "replace")  # PowerShell writes UTF-16.


class HostReader(Reader):
    def __init__(self, read: Callable[[str], bytes], list_folder: "Callable[[str], Listing]"):
        self._read, self._list_folder = read, list_folder

    def read_bytes(self, path: str, was_typed: bool) -> bytes:
        return self._read(path)

    def list_folder(self, path: str) -> "Listing":
        return self._list_folder(path)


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
