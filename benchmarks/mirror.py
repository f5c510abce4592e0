"""A loopback mirror of real wheels and Debian's packages, with one bandwidth for all requests.

To apt it is a proxy that keeps what it has once fetched.
"""

import hashlib
import shutil
import sys
import threading
import time
import urllib.error
import urllib.request
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from tests.lab import cache

BYTES_PER_S = 50_000_000
_CHUNK = 1 << 20
_WHEELS = "torch==2.0.1 torchvision==0.15.2 torchaudio==2.0.2 numpy<2 setuptools<70 pip ninja wheel"


def wheels() -> Path:
    """PyPI's torch 2.0.1, which is the cu117 build, with all that it needs, as a simple index."""

    def build(root: Path) -> None:
        pip = [find_uv_bin(), "--system-certs", "tool", "run", "--python", sys.executable, "pip"]
        only = ["--only-binary", ":all:", "--python-version", "3.11"]
        cache.run(*pip, "download", *only, "--dest", root, *_WHEELS.split())
        for path in sorted(root.glob("*.whl")):
            _list(path)

    return Path(cache.cached("bench-wheels", build))


def _list(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        name = min((n for n in archive.namelist() if n.endswith(".dist-info/METADATA")), key=len)
        Path(f"{wheel}.metadata").write_bytes(archive.read(name))
    page = wheel.parent / canonicalize_name(wheel.name.partition("-")[0]) / "index.html"
    page.parent.mkdir(exist_ok=True)
    with page.open("a") as file:
        file.write(f'<a href="../{wheel.name}" data-core-metadata="true">{wheel.name}</a>\n')


class Mirror(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, kept: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.index, self.kept, self.sent = wheels(), kept, 0
        self._turn, self._free_at = threading.Lock(), 0.0

    def take_turn(self, size: int) -> None:
        with self._turn:
            self.sent += size
            self._free_at = due = max(self._free_at, time.monotonic() - 0.02) + size / BYTES_PER_S
        time.sleep(max(due - time.monotonic(), 0))


class _Handler(BaseHTTPRequestHandler):
    server: Mirror
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self._of_debian() if self.path.startswith("http:") else self._of_index()
        size = path.stat().st_size if path.is_file() else 0
        self.send_response(200 if path.is_file() else 404)
        self.send_header("Content-Length", str(size))
        self.send_header(
            "Content-Type", "text/html" if path.suffix == ".html" else "binary/octet-stream"
        )
        self.send_header("Cache-Control", "max-age=86400")
        self.end_headers()
        if size:
            with path.open("rb") as file:
                for offset in range(0, size, _CHUNK):
                    self.server.take_turn(min(_CHUNK, size - offset))
                    self.connection.sendfile(file, offset, _CHUNK)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _of_index(self) -> Path:
        name = unquote(self.path).strip("/").replace("/", "")
        return self.server.index / name / ("index.html" if self.path.endswith("/") else "")

    def _of_debian(self) -> Path:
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
