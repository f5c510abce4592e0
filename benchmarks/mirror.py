"""A loopback mirror of wheels, a toolkit and Debian's packages, with one bandwidth for all.

To apt it is a proxy that keeps what it has once fetched.
"""

import hashlib
import re
import shutil
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from benchmarks import indexes, toolkit

BYTES_PER_S = 50_000_000
_CHUNK = 1 << 20


class Bandwidth:
    def __init__(self) -> None:
        self.sent, self._turn, self._free_at = 0, threading.Lock(), 0.0

    def take_turn(self, size: int) -> None:
        with self._turn:
            self.sent += size
            self._free_at = due = max(self._free_at, time.monotonic() - 0.02) + size / BYTES_PER_S
        time.sleep(max(due - time.monotonic(), 0))


class Mirror(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, kept: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.index, self.kept, self.bandwidth = indexes.folder(), kept, Bandwidth()
        self.toolkit = toolkit.folder()


class _Handler(BaseHTTPRequestHandler):
    server: Mirror
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self) -> None:
        self._send_head()

    def do_GET(self) -> None:
        path, start, end = self._send_head()
        if end:
            with path.open("rb") as file:
                for offset in range(start, end, _CHUNK):
                    size = min(_CHUNK, end - offset)
                    self.server.bandwidth.take_turn(size)
                    self.connection.sendfile(file, offset, size)

    def _send_head(self) -> tuple[Path, int, int]:
        """Return the file and the span to send. uv reads a wheel's metadata by ranges."""
        is_debians = self.path.startswith("http:")
        path = self._fetch_from_debian() if is_debians else self._find_in_index()
        size = path.stat().st_size if path.is_file() else 0
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "") if size else None
        start, end = (int(span[1]), min(int(span[2]) + 1, size)) if span else (0, size)
        self.send_response(206 if span else 200 if path.is_file() else 404)
        if span:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(end - start))
        self.send_header(
            "Content-Type", "text/html" if path.suffix == ".html" else "binary/octet-stream"
        )
        self.send_header("Cache-Control", "max-age=86400")
        self.end_headers()
        return path, start, end

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _find_in_index(self) -> Path:
        name = unquote(self.path).strip("/").replace("..", "")
        if name.startswith("cuda/"):
            return self.server.toolkit / name.removeprefix("cuda/")
        return self.server.index / name / ("index.html" if self.path.endswith("/") else "")

    def _fetch_from_debian(self) -> Path:
        path = self.server.kept / hashlib.sha256(self.path.encode()).hexdigest()
        if not path.exists():
            try:
                with (
                    urllib.request.urlopen(self.path) as answer,
                    open(f"{path}.part", "wb") as file,
                ):
                    shutil.copyfileobj(answer, file)
                Path(f"{path}.part").rename(path)
            except urllib.error.HTTPError:
                pass
        return path
