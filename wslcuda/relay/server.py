"""Serve a source on loopback, as a mirror of everything and as the hosts' HTTP proxy."""

import base64
import contextlib
import http.server
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from wslcuda.relay import content
from wslcuda.relay.content import CHUNK_BYTES, Absent, Content, Source, Wish
from wslcuda.target.net import http_client

_PATIENCE_S = 20


class Server(http.server.ThreadingHTTPServer):
    """It has `https://host/path` at /get/https/host/path.

    Every user of a machine can reach its loopback, so each request needs a token as its password.
    """

    request_queue_size = 256

    def __init__(self, source: Source) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.source, self.url = source, f"http://127.0.0.1:{self.server_port}"
        self.builds = Builds(Path(tempfile.mkdtemp(prefix="wslcuda-builds-")))
        self.tokens: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def issue_token(self) -> str:
        self.tokens.append(token := secrets.token_hex())
        return token

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        shutil.rmtree(self.builds.folder)

    def handle_error(self, *_: object) -> None:
        """Say nothing of a client that has gone. It will ask again, or its host reports it."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def parse_request(self) -> bool:
        """Turn away a request without a token, whatever its method."""
        if not super().parse_request():
            return False
        as_proxy, direct = map(self._read_login, ("Proxy-Authorization", "Authorization"))
        self._token = (as_proxy or direct or ("", ""))[1]
        self._hosts_login = direct if as_proxy else None
        if any(
            secrets.compare_digest(self._token.encode(), t.encode()) for t in self.server.tokens
        ):
            return True
        self.send_error(403)
        return False

    def _read_login(self, header: str) -> tuple[str, str] | None:
        with contextlib.suppress(ValueError):
            encoded = self.headers.get(header, "").removeprefix("Basic ")
            user, password = base64.b64decode(encoded).decode().split(":", 1)
            return user, password
        return None

    def do_GET(self) -> None:
        path = self.path.removeprefix(self.server.url)
        if build := self._parse_build():
            self._answer_claim(build[1])
            return
        url = re.sub("^/get/(https?)/", r"\1://", path)
        try:
            if not re.match("https?://", url):
                raise Absent
            source = self.server.source
            ask = source.probe if self.command == "HEAD" else source.open
            self._send(ask(Wish(url, self.headers.get("Accept", ""), self._hosts_login)))
        except Absent as absent:
            self._send_empty(absent.status)

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_PUT(self) -> None:
        build = self._parse_build()
        if not (build and build[2]):
            self.send_error(403)
            return
        wheel = Path(tempfile.mkdtemp(dir=self.server.builds.folder)) / build[2]
        left = int(self.headers["Content-Length"])
        with wheel.open("wb") as file:
            while left and (chunk := self.rfile.read(min(left, CHUNK_BYTES))):
                left -= file.write(chunk)
        self.server.builds.release(build[1], None if left else wheel)
        self._send_empty(204)

    def do_DELETE(self) -> None:
        if build := self._parse_build():
            self.server.builds.release(build[1], None)
        self._send_empty(204 if build else 403)

    def log_message(self, *_: object) -> None:
        pass

    def _parse_build(self) -> re.Match[str] | None:
        path = unquote(self.path.removeprefix(self.server.url))
        match = re.fullmatch(r"/builds/(\w+)(?:/([\w.+!-]+\.whl))?", path)
        return match if self.server.builds.knows(self._token) else None

    def _answer_claim(self, key: str) -> None:
        answer = self.server.builds.claim(key, self._token, _PATIENCE_S)
        if isinstance(answer, Path):
            self._send(content.from_file(answer), {"X-File": answer.name})
        else:
            self._send_empty(204 if answer else 202)

    def _send_empty(self, status: int) -> None:
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def _send(self, body: Content, headers: dict[str, str] | None = None) -> None:
        span = _parse_range(self.headers.get("Range", ""), body.size)
        start, end = span or (0, body.size)
        self.send_response(206 if span else 200)
        usual = {"Content-Type": body.kind, "Content-Length": end - start, "Accept-Ranges": "bytes"}
        ranged = {"Content-Range": f"bytes {start}-{end - 1}/{body.size}"} if span else {}
        for name, value in {**usual, **ranged, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.suppress(*http_client.FAILURES):
            while start < end and self.command == "GET":
                chunk = body.read(start, min(end - start, CHUNK_BYTES))
                if not chunk:
                    break
                start += self.wfile.write(chunk)
        # The client then sees a short answer, and asks for the rest.
        self.close_connection |= start < end and self.command == "GET"


def _parse_range(header: str, size: int) -> tuple[int, int] | None:
    match = re.fullmatch(r"bytes=(\d*)-(\d*)", header)
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return max(size - int(last), 0), size
    start, end = int(first), min(int(last or size) + 1, size)
    return (start, end) if start < end else None


class Builds:
    """The wheels last for one run: the controller has not seen how they were built."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._changed = threading.Condition()
        self._builders: dict[str, str] = {}
        self._wheels: dict[str, Path] = {}
        self._is_alive: dict[str, Callable[[], bool]] = {}

    def add_host(self, token: str, is_alive: Callable[[], bool]) -> None:
        self._is_alive[token] = is_alive

    def knows(self, token: str) -> bool:
        return token in self._is_alive

    def claim(self, key: str, token: str, patience_s: float) -> Path | bool:
        """Return the wheel, or else whether this host is now the one to build it."""

        def is_settled() -> bool:
            builder = self._builders.get(key, token)
            return key in self._wheels or builder == token or not self._is_alive[builder]()

        with self._changed:
            if not self._changed.wait_for(is_settled, patience_s):
                return False
            self._builders[key] = token
            return self._wheels.get(key, True)

    def release(self, key: str, wheel: Path | None) -> None:
        with self._changed:
            self._builders.pop(key, None)
            self._wheels |= {key: wheel} if wheel else {}
            self._changed.notify_all()
