"""Fetch each URL once, keep it by its sha256, and let many read it while it arrives."""

import contextlib
import threading
from pathlib import Path

import msgspec
from msgspec import Struct

from wslcuda.relay import content
from wslcuda.relay.content import Absent, Content
from wslcuda.target import Problem
from wslcuda.target.base import files, path_lock, system
from wslcuda.target.net import downloader, http_client
from wslcuda.target.net.downloader import Download
from wslcuda.target.net.http_client import FindLogin
from wslcuda.target.net.network import Network

_NOT_MODIFIED, _PARTIAL = 304, 206
_FORMAT = 1
# A reader may pause for as long as its host unpacks.
_LIMIT_S = 3600
# Further ahead than this, a piece is asked for by itself: uv reads a wheel's metadata at its end.
_FAR_BYTES = 4 << 20


class _Note(Struct):
    """This is what is known of a URL. Without a `sha256`, its download is unfinished."""

    format: int = _FORMAT
    etag: str | None = None
    modified: str | None = None
    kind: str = Content.kind
    final_url: str = ""
    sha256: str | None = None


class StoredFile:
    """Whoever reads past what has arrived fetches more, so nothing is fetched for nobody."""

    def __init__(
        self, url: str, accept: str, stem: Path, network: Network, logins: FindLogin | None
    ) -> None:
        self._url, self._accept, self._network, self._logins = url, accept, network, logins
        self._note_path, self.path = stem.with_suffix(".json"), stem.with_suffix(".part")
        self._kept = stem.parent.parent / "sha256"
        self._lock = threading.Lock()
        self._download: Download | None = None
        self._has_ranges = True
        self.note, self.size = _Note(), 0

    def open(self) -> None:
        """Ask the server once whether the kept file is current, and else begin or resume."""
        with self._lock:
            if not (self._download or self.note.sha256):
                self._begin()
            while not (self.size or self.note.sha256):  # The server has named no size.
                self._advance()

    def read(self, offset: int, count: int) -> bytes:
        download = self._download
        is_far = download and count and offset > download.received + _FAR_BYTES
        if is_far and (piece := self._fetch_piece(offset, count)):
            return piece
        with self._lock:
            while self._download and self._download.received <= offset:
                self._advance()
            return content.read_at(self.path, offset, count)

    def finish(self) -> str:
        """Fetch the rest, and return the file's sha256."""
        with self._lock:
            while self._download:
                self._advance()
        return str(self.note.sha256)

    def forget(self) -> None:
        self._note_path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._download:
            self._download.close()

    def _begin(self) -> None:
        earlier, conditions = self._read_note(), {}
        if earlier.sha256 and is_intact(self._kept / earlier.sha256):
            known = {"If-Modified-Since": earlier.modified, "If-None-Match": earlier.etag}
            conditions = dict([(key, value) for key, value in known.items() if value][-1:])
        headers = {"Accept": self._accept or "*/*"}
        download = Download(
            self._network, self._url, str(self.path), headers, self._logins, _LIMIT_S
        )
        try:
            download.begin(conditions)
        except http_client.FAILURES as error:
            download.close()
            if not (conditions and getattr(error, "code", None) == _NOT_MODIFIED):
                raise
            self.note, self.path = earlier, self._kept / str(earlier.sha256)
            self.size = self.path.stat().st_size
            return
        self._download, self.path, self.size = download, Path(download.partial), download.size

    def _read_note(self) -> _Note:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            note = msgspec.json.decode(self._note_path.read_bytes(), type=_Note)
            if note.format == _FORMAT:
                return note
        return _Note()

    def _advance(self) -> None:
        download = self._download
        assert download is not None
        download.advance()
        if not download.is_whole:
            return
        said, digest = download.said, str(files.hash_file(download.partial))
        self._kept.mkdir(exist_ok=True)
        self.path, self.size = self.path.replace(self._kept / digest), download.size
        kind = said.get_content_type()
        self.note = _Note(
            _FORMAT, said["ETag"], said["Last-Modified"], kind, download.final_url, digest
        )
        files.write(str(self._note_path), msgspec.json.encode(self.note), 0o600)
        download.discard()
        download.close()
        self._download = None

    def _fetch_piece(self, offset: int, count: int) -> bytes:
        """Return those bytes, or none if the server gives no ranges."""
        if self._has_ranges:
            span = {"Range": f"bytes={offset}-{offset + count - 1}"}
            with contextlib.suppress(*http_client.FAILURES):
                answer = http_client.fetch(
                    self._network, self._url, count, headers=span, logins=self._logins
                )
                if answer.status == _PARTIAL:
                    return answer.body
        self._has_ranges = False
        return b""


class Store:
    """Several runs may use one store at once. `clean` leaves it alone until all have ended."""

    def __init__(self, network: Network, root: Path | None = None) -> None:
        self.network = network
        self._root = root or Path(system.get_cache(str(Path.home())), "files")
        self._files: dict[tuple[str, str, tuple[str, str] | None], StoredFile] = {}
        self._sizes: dict[str, int] = {}
        self._held = contextlib.ExitStack()
        self._held.enter_context(path_lock.share(str(self._root / ".lock")))

    def open(self, url: str, accept: str = "", logins: FindLogin | None = None) -> StoredFile:
        """Return the file, whose download has begun, or raise Absent with the server's status."""
        stem = self._root / "urls" / files.hash_bytes(f"{accept} {url}".encode())
        # The server is asked for each login, so none gets a file on the strength of another's.
        key = url, accept, logins(url) if logins else None
        file = self._files.setdefault(key, StoredFile(url, accept, stem, self.network, logins))
        try:
            file.open()
        except http_client.FAILURES as error:
            raise Absent(getattr(error, "code", 502)) from error
        return file

    def fetch_size(self, url: str, logins: FindLogin) -> int:
        """Return a file's size without beginning its download, or 0 if the server does not say."""
        if url not in self._sizes:
            with contextlib.suppress(*http_client.FAILURES):
                self._sizes[url] = http_client.fetch_size(
                    self.network, url, downloader.SILENCE_S, "HEAD", logins
                )
        return self._sizes.get(url, 0)

    def fetch(self, url: str, sha256: str | None = None) -> Path:
        """Return the whole file, or raise a Problem."""
        if sha256 and is_intact(kept := self._root / "sha256" / sha256):
            return kept
        try:
            file = self.open(url)
            digest = file.finish()
        except (Absent, *http_client.FAILURES) as error:
            cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
            raise downloader.explain_failure(url, cause) from None
        try:
            downloader.require_hash(digest, sha256, url)
        except Problem:
            file.forget()
            raise
        return file.path

    def close(self) -> None:
        for file in self._files.values():
            file.close()
        self._held.close()


def is_intact(kept: Path) -> bool:
    """Tell whether a kept file still has the hash that it is named by."""
    return files.hash_file(str(kept)) == kept.name
