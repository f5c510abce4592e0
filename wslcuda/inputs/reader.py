"""Read a project's files, here or on the host that has the project."""

import base64
import functools
import io
import json
import re
import sys
from collections.abc import Mapping

from wslcuda import lockfile, stored
from wslcuda.hosts.link import Link
from wslcuda.results import UsageError
from wslcuda.settings.request import Request
from wslcuda.target.addons import source_tree
from wslcuda.target.base import user_files
from wslcuda.target.state import project_files

MAX_BYTES = 4 << 20
MAX_LEVELS = 20


class Reader:
    """This reads on this machine, with the rights of whoever called sudo."""

    def read_bytes(self, path: str, was_typed: bool) -> bytes:
        return stored.read_bytes(path, get_limit(path), was_typed)

    def list_folder(self, path: str) -> project_files.Listing:
        return user_files.call(project_files.list_folder, user_files.expand_home(path))

    def find_projects(self, folder: str, patterns: list[str]) -> list[str]:
        return user_files.call(project_files.find_projects, folder, patterns)

    def survey(self, path: str) -> project_files.Survey:
        return user_files.call(project_files.survey, path)

    def list_imported(self, path: str, names: list[str]) -> list[str]:
        return user_files.call(project_files.list_imported, path, names)

    def read_sources(self, folder: str, headers: list[str]) -> source_tree.Sources:
        return user_files.call(source_tree.read_sources, folder, headers)

    def read_text(self, path: str, was_typed: bool = False) -> str:
        return self.decode(self.read_bytes(path, was_typed))

    def decode(self, raw: bytes) -> str:
        encoding = json.detect_encoding(raw)  # PowerShell writes UTF-16.
        return io.TextIOWrapper(io.BytesIO(raw), encoding, "replace").read()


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


class _HostReader(Reader):
    """This reads on another host, or in another user's home."""

    def __init__(self, link: Link, user: str | None) -> None:
        self._link, self._user = link, user

    def read_bytes(self, path: str, was_typed: bool) -> bytes:
        encoded = self._link.call(
            project_files.read_for, path=path, user=self._user, most_bytes=get_limit(path)
        )
        return base64.b64decode(encoded)

    def list_folder(self, path: str) -> project_files.Listing:
        return self._link.call(project_files.list_folder_for, path=path, user=self._user)

    def find_projects(self, folder: str, patterns: list[str]) -> list[str]:
        return self._link.call(
            project_files.find_projects_for, folder=folder, patterns=patterns, user=self._user
        )

    def survey(self, path: str) -> project_files.Survey:
        return self._link.call(project_files.survey_for, path=path, user=self._user)

    def list_imported(self, path: str, names: list[str]) -> list[str]:
        return self._link.call(
            project_files.list_imported_for, path=path, names=names, user=self._user
        )

    def read_sources(self, folder: str, headers: list[str]) -> source_tree.Sources:
        return self._link.call(
            source_tree.read_sources_for, folder=folder, headers=headers, user=self._user
        )


def build_reader(request: Request, link: Link) -> Reader | None:
    """Return what reads PATH, where that is on another host or in another user's home."""
    if not request.path or link.is_replay or (link.is_local and not request.user):
        return None
    return _HostReader(link, request.user)
