"""Download a large file, carrying on where an earlier try or an earlier run stopped."""

import contextlib
import os
import re
import time
from typing import Optional

from ..base import cli_socket, files
from ..base.problem import Problem
from . import http_client, network
from .deadline import Deadline

_SILENCE_S = 30
_TRIES = 3
_MIN_BYTES_PER_SECOND = 10_000


def is_url(source: str) -> bool:
    return bool(re.match("(https?|file):/", source))


def fetch_size(url: str, what: str, hint: Optional[str] = None) -> int:
    """0 where the server does not say. A Problem where it has no such file."""
    try:
        # Not HEAD, which some servers refuse.
        with http_client.open_url(network.get_active(), url, _SILENCE_S) as response:
            return int(response.headers.get("Content-Length") or 0)
    except http_client.FAILURES as error:
        problem = http_client.explain_failure(f"{what} cannot be downloaded", url, error, hint)
        if problem.code == "mirror-unreachable" and getattr(error, "code", None) in (403, 404):
            problem.code = "no-such-file"
        raise problem from None


def download(url: str, path: str, sha256: Optional[str] = None) -> None:
    """`path` appears only when it is whole, and has that hash if one is given."""
    partial = f"{path}.{files.hash_bytes(url.encode())[:8]}.part"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    for tries_left in reversed(range(_TRIES)):
        try:
            _resume(url, partial)
            break
        except http_client.FAILURES as error:
            if getattr(error, "errno", None) and getattr(error, "filename", None):
                raise  # Of the disk, not of the network.
            if not tries_left or 400 <= getattr(error, "code", 500) < 500:
                hint = "Run it again to carry on from there."
                raise http_client.explain_failure("a download failed", url, error, hint) from None
            time.sleep(0.5)
    try:
        require_hash(partial, sha256, url)
        os.replace(partial, path)
    finally:
        _discard(partial)


def require_hash(path: str, sha256: Optional[str], name: str) -> None:
    if not sha256:
        return
    found = files.hash_file(path)
    if found != sha256.lower():
        evidence = [f"Its sha256 is {found or 'unreadable'}, not {sha256}."]
        raise Problem(
            "wrong-hash", f"{name} is not the expected file", evidence, "It was not used."
        )


def _resume(url: str, partial: str) -> None:
    # With If-Range, a file that has changed since comes whole.
    version = files.read_text(partial + ".version")
    done = os.path.getsize(partial) if version and os.path.exists(partial) else 0
    # One byte back: asked for the range after its end, a server answers with an error.
    done = max(done - 1, 0)
    asked = {"Range": f"bytes={done}-", "If-Range": version} if done else {}
    deadline = Deadline(http_client.DEADLINE_S, _MIN_BYTES_PER_SECOND)
    with http_client.open_url(
        network.get_active(), url, _SILENCE_S, "GET", asked, deadline
    ) as response:
        told = response.headers
        done *= told.get("Content-Range", "").startswith(f"bytes {done}-")
        total = done + int(told.get("Content-Length") or 0)
        with open(partial, "ab", 0) as file:
            file.truncate(done)
            files.write(
                partial + ".version", told.get("ETag", told.get("Last-Modified", "")).encode()
            )
            for chunk in iter(lambda: response.read1(1 << 20), b""):
                _write(file.fileno(), chunk, partial)
                done += len(chunk)
                cli_socket.report("downloading", min(done / max(total, 1), 1), total)
                cli_socket.raise_if_cancelled()
    if done < total:
        raise ConnectionResetError("the answer was cut short")


def _write(descriptor: int, chunk: bytes, path: str) -> None:
    try:
        while chunk:
            chunk = chunk[os.write(descriptor, chunk) :]
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def _discard(partial: str) -> None:
    for path in (partial, partial + ".version"):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
