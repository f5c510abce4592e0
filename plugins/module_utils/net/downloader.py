"""Download a large file, resuming where an earlier try or an earlier run stopped."""

import contextlib
import http.client
import os
import re
from typing import Callable, Mapping, Optional, Tuple

from ..base import cli_socket, files, path_lock
from ..base.problem import Problem
from . import http_client, network
from .deadline import Deadline
from .http_client import FindLogin

SILENCE_S = 30
_TRIES = 3
_RETRY_AFTER_S = 0.5
_MIN_BYTES_PER_SECOND = 10_000


class Download:
    """This receives a URL into the file `partial`, a chunk for each call of `advance`.

    That file outlives a failure, for the next try. While another process is writing it, this
    one takes a file of its own: to wait could be to wait for one that waits for us.
    """

    def __init__(
        self,
        settings: network.Network,
        url: str,
        partial: str,
        headers: Optional[Mapping[str, str]] = None,
        logins: Optional[FindLogin] = None,
        limit_s: Optional[float] = None,
    ) -> None:
        self._settings, self._url, self._logins = settings, url, logins
        self._headers, self._limit_s = dict(headers or {}), limit_s or http_client.DEADLINE_S
        self._timeouts = 0
        self._response: Optional[http.client.HTTPResponse] = None
        self._held = contextlib.ExitStack()
        self.partial, self.final_url, self.said = partial, url, http.client.HTTPMessage()
        self.received, self.size, self.is_whole = 0, 0, False
        os.makedirs(os.path.dirname(partial), exist_ok=True)
        if not self._held.enter_context(path_lock.try_to_hold(partial + ".lock")):
            self.partial = files.name_partial_file(partial)
            self._held.callback(self.discard)

    def begin(self, conditions: Optional[Mapping[str, str]] = None) -> None:
        """Ask the server, so that `size` is known if it tells that."""
        self._retry(lambda: self._request(conditions or {}))

    def advance(self) -> None:
        """Receive more than there was. A connection that has dropped is taken up again."""
        before = self.received

        def receive() -> None:
            while self.received <= before and not self.is_whole:
                self._receive()

        self._retry(receive)

    def discard(self) -> None:
        for path in (self.partial, self.partial + ".version"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)

    def close(self) -> None:
        if self._response:
            self._response.close()
        self._held.close()

    def _retry(self, attempt: Callable[[], None]) -> None:
        def is_transient(error: Exception) -> bool:
            # These add up, or a server that drips would be given its time again and again.
            self._timeouts += isinstance(getattr(error, "reason", error), TimeoutError)
            is_refusal = getattr(error, "code", 500) < 500
            return not (is_refusal or _is_disk_error(error)) and self._timeouts < _TRIES

        http_client.retry(attempt, _TRIES, _RETRY_AFTER_S, is_transient)

    def _request(self, conditions: Mapping[str, str]) -> None:
        version = files.read_text(self.partial + ".version") or ""
        # One byte back: asked for the range after its end, a server answers with an error.
        start = os.path.getsize(self.partial) - 1 if version and os.path.exists(self.partial) else 0
        # With If-Range, a file that has changed since comes whole.
        rest = {"Range": f"bytes={start}-", "If-Range": version} if start > 0 else conditions
        deadline = Deadline(self._limit_s, _MIN_BYTES_PER_SECOND)
        headers = {**self._headers, **rest}
        response = http_client.open_url(
            self._settings, self._url, SILENCE_S, "GET", headers, deadline, self._logins
        )
        said = self.said = response.headers
        if not said.get("Content-Range", "").startswith(f"bytes {start}-"):
            start = 0
        self._response, self.final_url, self.received = response, response.geturl(), start
        self.size = start + int(said["Content-Length"]) if said.get("Content-Length") else 0
        with open(self.partial, "ab") as file:
            file.truncate(start)
        version = said.get("ETag", said.get("Last-Modified", ""))
        files.write(self.partial + ".version", version.encode(), 0o600)

    def _receive(self) -> None:
        if self._response is None:
            self._request({})
        response, self._response = self._response, None  # After a failure, it is asked anew.
        assert response is not None
        chunk = response.read1(1 << 20)
        if not chunk:
            http_client.require_whole(self.received, self.size)
        try:
            with open(self.partial, "ab") as file:
                file.write(chunk)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.partial) from None
        self._response, self.received = response, self.received + len(chunk)
        if not chunk or self.received == self.size:
            self.size, self.is_whole = self.received, True


def is_url(source: str) -> bool:
    return bool(re.match("(https?|file):/", source))


def fetch_size(url: str, what: str, hint: Optional[str] = None) -> int:
    """Return a file's size, or 0 if the server does not say. Raise if it has no such file."""
    try:
        # Not HEAD, which some servers refuse.
        return http_client.fetch_size(network.get_active(), url, SILENCE_S, "GET")
    except http_client.FAILURES as error:
        problem = http_client.explain_failure(f"{what} cannot be downloaded", url, error, hint)
        if problem.code == "mirror-unreachable" and getattr(error, "code", None) in (403, 404):
            problem.code = "no-such-file"
        raise problem from None


def download(
    url: str, path: str, sha256: Optional[str] = None, among: Tuple[int, int] = (0, 0)
) -> None:
    """Download `url` to `path`, which appears only once it is complete and has that hash.

    For one file of several, `among` has the bytes before it and those of all, for a single bar.
    """
    partial = f"{path}.{files.hash_bytes(url.encode())[:8]}.part"
    with contextlib.closing(Download(network.get_active(), url, partial)) as file:
        try:
            while not file.is_whole:
                file.advance()
                size = among[1] or file.size
                done = min((among[0] + file.received) / max(size, 1), 1)
                cli_socket.report("downloading", done, size)
                cli_socket.raise_if_cancelled()
        except http_client.FAILURES as error:
            raise explain_failure(url, error) from None
        try:
            require_hash(files.hash_file(file.partial), sha256, url)
            os.replace(file.partial, path)
        finally:
            file.discard()


def explain_failure(url: str, error: Exception) -> Exception:
    if _is_disk_error(error):
        return error
    hint = "Run it again to carry on from there."
    return http_client.explain_failure("a download failed", url, error, hint)


def require_hash(actual: Optional[str], sha256: Optional[str], name: str) -> None:
    if sha256 and actual != sha256.lower():
        evidence = [f"Its sha256 is {actual or 'unreadable'}, not {sha256}."]
        raise Problem(
            "wrong-hash", f"{name} is not the expected file", evidence, "It was not used."
        )


def _is_disk_error(error: Exception) -> bool:
    return bool(getattr(error, "errno", None) and getattr(error, "filename", None))
