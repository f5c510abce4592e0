"""A project's tree: which files it has, and their text."""

import os
import posixpath
from dataclasses import dataclass, field
from functools import cached_property

from wslcuda.inputs.reader import Reader
from wslcuda.results import UsageError
from wslcuda.target import Problem
from wslcuda.target.state.project_files import Survey


@dataclass
class Tree:
    """Paths count from the project's folder, and have forward slashes."""

    root: str
    shown_root: str
    """The folder as the user would name it."""
    survey: Survey
    reader: Reader
    unread: dict[str, str] = field(default_factory=dict)
    """Why each file could not be read."""

    @cached_property
    def files(self) -> dict[str, None]:
        """In order, the shallowest first."""
        return dict.fromkeys(self.survey["files"])

    @cached_property
    def folders(self) -> set[str]:
        """Those that have such a file somewhere in them, and the empty submodules."""
        paths = [*self.files, *(name + "/" for name in self.survey["empty_submodules"])]
        direct = {path.rpartition("/")[0] for path in paths}
        return {above for folder in direct for above in list_upwards(folder)} | {""}

    def show(self, path: str, line: int | None = None) -> str:
        return os.path.join(self.shown_root, path) + (f", line {line}" if line else "")

    def read_bytes(self, path: str) -> bytes:
        """Return a file's content. A project has many, so one that cannot be read stops nothing."""
        try:
            return self.reader.read_bytes(f"{self.root}/{path}", False)
        except (UsageError, Problem):
            self.unread[path] = "it is too large, or no readable file"
            return b""

    def read_text(self, path: str) -> str:
        return self.reader.decode(self.read_bytes(path))

    def find_empty_submodule(self, path: str) -> str | None:
        return next(
            (name for name in self.survey["empty_submodules"] if name in list_upwards(path)), None
        )


def join(*parts: str) -> str:
    path = posixpath.normpath(posixpath.join("", *parts))
    return "" if path == "." else path


def list_upwards(folder: str) -> list[str]:
    """List a folder and those above it, up to the project's own, which is the empty name."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]
