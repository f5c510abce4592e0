"""A loopback proxy for HTTPS, whose tunnels share one bandwidth."""

import select
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.mirror import Bandwidth


class Throttle(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bandwidth = Bandwidth()


class _Handler(BaseHTTPRequestHandler):
    server: Throttle

    def do_CONNECT(self) -> None:
        host, _, port = self.path.rpartition(":")
        with socket.create_connection((host, int(port))) as far:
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
