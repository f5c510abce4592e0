"""Say what the relay asks of a source, and what it gets."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Content:
    size: int
    read: Callable[[int, int], bytes]
    """Returns up to so many bytes from an offset, and waits for them if they are on their way."""
    kind: str = "application/octet-stream"


class Absent(Exception):
    """The source has no such file. `status` is what the client is told."""

    def __init__(self, status: int = 404) -> None:
        self.status = status


@dataclass(frozen=True)
class Wish:
    """This is what a host has asked for."""

    url: str
    accept: str = ""
    login: tuple[str, str] | None = None
    """The host's own, as apt sends it for one of its sources."""


class Source(Protocol):
    def open(self, wish: Wish) -> Content: ...

    def probe(self, wish: Wish) -> Content:
        """Answer a HEAD request: nothing will be read of the result."""

    def allow(self, url: str) -> None:
        """Let hosts ask for anything under a mirror's URL."""


def from_bytes(data: bytes, kind: str) -> Content:
    return Content(len(data), lambda offset, count: data[offset : offset + count], kind)


def read_at(path: Path, offset: int, count: int) -> bytes:
    with path.open("rb", 0) as file:
        file.seek(offset, io.SEEK_SET)
        return file.read(count)


def from_file(path: Path, kind: str = Content.kind) -> Content:
    return Content(os.path.getsize(path), lambda offset, count: read_at(path, offset, count), kind)
