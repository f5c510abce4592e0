"""Download a large file, resuming where an earlier try or an earlier run stopped."""

import contextlib
import os
import re
from typing import Optional

from ..base import cli_socket, files
from ..base.problem import Problem
from . import http_client, network
from .deadline import Deadline

_SILENCE_S = 30
_TRIES = 3
_RETRY_AFTER_S = 0.5
_MIN_BYTES_PER_SECOND = 10_000


def is_url(source: str) -> bool:
    return bool(re.match("(https?|file):/", source))


def fetch_size(url: str, what: str, hint: Optional[str] = None) -> int:
    """Return a file's size, or 0 if the server does not say. Raise if it has no such file."""
    try:
        # Not HEAD, which some servers refuse.
        return http_client.fetch_size(network.get_active(), url, _SILENCE_S, "GET")
    except http_client.FAILURES as error:
        problem = http_client.explain_failure(f"{what} cannot be downloaded", url, error, hint)
        if problem.code == "mirror-unreachable" and getattr(error, "code", None) in (403, 404):
            problem.code = "no-such-file"
        raise problem from None


def download(url: str, path: str, sha256: Optional[str] = None) -> None:
    """Download `url` to `path`, which appears only once it is complete and has that hash."""
    partial = f"{path}.{files.hash_bytes(url.encode())[:8]}.part"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        http_client.retry(lambda: _resume(url, partial), _TRIES, _RETRY_AFTER_S, _is_transient)
    except http_client.FAILURES as error:
        if _is_disk_error(error):
            raise
        hint = "Run it again to carry on from there."
        raise http_client.explain_failure("a download failed", url, error, hint) from None
    try:
        require_hash(partial, sha256, url)
        os.replace(partial, path)
    finally:
        _discard(partial)


def require_hash(path: str, sha256: Optional[str], name: str) -> None:
    if not sha256:
        return
    actual = files.hash_file(path)
    if actual != sha256.lower():
        evidence = [f"Its sha256 is {actual or 'unreadable'}, not {sha256}."]
        raise Problem(
            "wrong-hash", f"{name} is not the expected file", evidence, "It was not used."
        )


def _is_disk_error(error: Exception) -> bool:
    return bool(getattr(error, "errno", None) and getattr(error, "filename", None))


def _is_transient(error: Exception) -> bool:
    return not (_is_disk_error(error) or 400 <= getattr(error, "code", 500) < 500)


def _resume(url: str, partial: str) -> None:
    # With If-Range, a file that has changed since comes whole.
    version = files.read_text(partial + ".version") or ""
    received = os.path.getsize(partial) if version and os.path.exists(partial) else 0
    # One byte back: asked for the range after its end, a server answers with an error.
    received = max(received - 1, 0)
    range_headers = {"Range": f"bytes={received}-", "If-Range": version} if received else {}
    deadline = Deadline(http_client.DEADLINE_S, _MIN_BYTES_PER_SECOND)
    with http_client.open_url(
        network.get_active(), url, _SILENCE_S, "GET", range_headers, deadline
    ) as response:
        headers = response.headers
        if not headers.get("Content-Range", "").startswith(f"bytes {received}-"):
            received = 0
        total = received + int(headers.get("Content-Length") or 0)
        with open(partial, "ab", 0) as file:
            file.truncate(received)
            files.write(
                partial + ".version", headers.get("ETag", headers.get("Last-Modified", "")).encode()
            )
            for chunk in iter(lambda: response.read1(1 << 20), b""):
                _write(file.fileno(), chunk, partial)
                received += len(chunk)
                cli_socket.report("downloading", min(received / max(total, 1), 1), total)
                cli_socket.raise_if_cancelled()
    if received < total:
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
