"""Fetch each URL once, keep it by its sha256, and let many read it while it arrives."""

import contextlib
import http.client
import threading
from pathlib import Path

import msgspec
from msgspec import Struct

from wslcuda.relay import content
from wslcuda.relay.content import CHUNK_BYTES, Absent, Content
from wslcuda.target import Problem
from wslcuda.target.base import files
from wslcuda.target.net import http_client
from wslcuda.target.net.network import Network

_SILENCE_S = 30
_TRIES = 3
_MIN_BYTES_PER_SECOND = 10_000
_NOT_MODIFIED = 304
_FORMAT = 1


class _Note(Struct):
    """This is what is known of a URL. Without a `sha256`, its download is unfinished."""

    format: int = _FORMAT
    etag: str | None = None
    modified: str | None = None
    kind: str = Content.kind
    final_url: str = ""
    sha256: str | None = None


class Download:
    """Whoever reads past what has arrived fetches more, so nothing is fetched for nobody."""

    def __init__(self, url: str, accept: str, root: Path, network: Network) -> None:
        self._url, self._accept, self._root, self._network = url, accept, root, network
        key = files.hash_bytes(f"{accept} {url}".encode())
        self._note_path, self.path = root / "urls" / f"{key}.json", root / "urls" / f"{key}.part"
        self._lock = threading.Lock()
        self._response: http.client.HTTPResponse | None = None
        self._is_open = False
        self.note, self.size, self._received = _Note(), 0, 0

    def open(self) -> None:
        """Ask the server once whether the kept file is current, and else begin or resume."""
        with self._lock:
            if not self._is_open:
                self._start()
                while not (self.size or self.note.sha256):  # The server has named no size.
                    self._pump()
                self._is_open = True

    def read(self, offset: int, count: int) -> bytes:
        with self._lock:
            while self._received <= offset and not self.note.sha256:
                self._pump()
            return content.read_at(self.path, offset, count)

    def finish(self) -> str:
        """Fetch the rest, and return the file's sha256."""
        self.read(self.size, 0)
        return str(self.note.sha256)

    def forget(self) -> None:
        self._note_path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._response:
            self._response.close()

    def _start(self) -> None:
        try:
            self.note = msgspec.json.decode(self._note_path.read_bytes(), type=_Note)
        except (OSError, msgspec.DecodeError):
            self.note = _Note()
        kept = self._root / "sha256" / (self.note.sha256 or "none")
        if self.note.format != _FORMAT or (self.note.sha256 and not kept.exists()):
            self.note = _Note()
        try:
            self._request()
        except http_client.FAILURES as error:
            if getattr(error, "code", None) != _NOT_MODIFIED:
                raise
            self.path = kept
            self.size = self._received = kept.stat().st_size

    def _request(self) -> None:
        note, headers = self.note, {"Accept": self._accept or "*/*"}
        version = note.etag or note.modified
        # One byte back: asked for the range after its end, a server answers with an error.
        start = max(self.path.stat().st_size - 1, 0) if version and self.path.exists() else 0
        if note.sha256 and version:
            headers["If-None-Match" if note.etag else "If-Modified-Since"] = version
        elif start and version:
            headers |= {"Range": f"bytes={start}-", "If-Range": version}
        deadline = http_client.Deadline(3600, _MIN_BYTES_PER_SECOND)
        response = http_client.open_url(
            self._network, self._url, _SILENCE_S, "GET", headers, deadline
        )
        said = response.headers
        if not said.get("Content-Range", "").startswith(f"bytes {start}-"):
            start = 0
        self._response, self._received = response, start
        self.size = start + int(said["Content-Length"]) if "Content-Length" in said else 0
        self.note = _Note(
            _FORMAT, said["ETag"], said["Last-Modified"], said.get_content_type(), response.geturl()
        )
        files.write(str(self._note_path), msgspec.json.encode(self.note), 0o600)
        with self.path.open("ab") as file:
            file.truncate(start)

    def _pump(self) -> None:
        """Receive one more chunk. A connection that has dropped is taken up again."""
        before = self._received

        def advance() -> None:
            while self._received <= before and not self.note.sha256:
                self._receive()

        http_client.retry(advance, _TRIES, 0.5, lambda error: not hasattr(error, "code"))

    def _receive(self) -> None:
        if self._response is None:
            self._request()
        response, self._response = self._response, None
        assert response is not None
        chunk = response.read(CHUNK_BYTES)
        if not chunk and self._received < self.size:
            raise ConnectionResetError("the answer was cut short")
        with self.path.open("ab") as file:
            file.write(chunk)
        self._response, self._received = response, self._received + len(chunk)
        if not chunk or self._received == self.size:
            self._keep()

    def _keep(self) -> None:
        self.close()
        digest = str(files.hash_file(str(self.path)))
        (self._root / "sha256").mkdir(exist_ok=True)
        self.path = self.path.replace(self._root / "sha256" / digest)
        self.size, self.note.sha256 = self._received, digest
        files.write(str(self._note_path), msgspec.json.encode(self.note), 0o600)


class Store:
    def __init__(self, network: Network, root: Path | None = None) -> None:
        self._network = network
        self._root = root or Path.home() / ".cache/wslcuda/files"
        self._downloads: dict[tuple[str, str], Download] = {}
        self._sizes: dict[str, int] = {}

    def open(self, url: str, accept: str = "") -> Download:
        """Return the download, which has begun, or raise Absent with the server's status."""
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        new = Download(url, accept, self._root, self._network)
        download = self._downloads.setdefault((url, accept), new)
        try:
            download.open()
        except http_client.FAILURES as error:
            raise Absent(getattr(error, "code", 502)) from error
        return download

    def fetch_size(self, url: str) -> int:
        """Return a file's size without beginning its download, or 0 if the server does not say."""
        if url not in self._sizes:
            with contextlib.suppress(*http_client.FAILURES):
                self._sizes[url] = http_client.fetch_size(self._network, url, _SILENCE_S, "HEAD")
        return self._sizes.get(url, 0)

    def fetch(self, url: str, sha256: str | None = None) -> Path:
        """Return the whole file, or raise a Problem."""
        if sha256 and (kept := self._root / "sha256" / sha256).exists():
            return kept
        try:
            download = self.open(url)
            digest = download.finish()
        except (Absent, *http_client.FAILURES) as error:
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            hint = "Run it again to carry on from there."
            raise http_client.explain_failure("a download failed", url, cause, hint) from None
        if sha256 not in (None, digest):
            download.forget()
            evidence = [f"Its sha256 is {digest}, not {sha256}."]
            raise Problem("wrong-hash", f"{url} is not the expected file", evidence)
        return download.path

    def close(self) -> None:
        for download in self._downloads.values():
            download.close()
