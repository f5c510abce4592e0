"""A loopback proxy to the package registries alone, whose tunnels share one bandwidth."""

import contextlib
import select
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.mirror import Bandwidth


class Throttle(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, registries: list[str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bandwidth = Bandwidth()
        self.addresses = {f"{name}:443": socket.gethostbyname(name) for name in registries}


class _Handler(BaseHTTPRequestHandler):
    server: Throttle

    def do_CONNECT(self) -> None:
        if self.path not in self.server.addresses:
            self.send_error(403)
            raise PermissionError(f"{self.path} is no package registry")
        # A client that has read enough of a wheel hangs up.
        with (
            socket.create_connection((self.server.addresses[self.path], 443)) as far,
            contextlib.suppress(BrokenPipeError),
        ):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while True:
                for ready in select.select(list(other), [], [])[0]:
                    if not (chunk := ready.recv(1 << 20)):
                        return
                    if ready is far:
                        self.server.bandwidth.take_turn(len(chunk))
                    other[ready].sendall(chunk)

    def log_message(self, format: str, *args: object) -> None:
        pass
