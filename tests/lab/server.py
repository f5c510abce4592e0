"""Serve a folder on loopback as the real servers behave. Each lab host runs one of its own.

Under /slow/ the same files come at a trickle, so that a test can act during a download.
The file FAULT, while it is there, holds a fault's name and a pattern for the paths that get it.
As apt's proxy for deb.debian.org it serves the folder debian/, and never with a fault.
"""

import functools
import io
import re
import sys
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FAULT = Path("/run/lab-fault")
DEBIAN = "http://deb.debian.org"


class Handler(SimpleHTTPRequestHandler):
    scheme = "http"

    def do_GET(self):
        fault, _, pattern = FAULT.read_text().partition(" ") if FAULT.exists() else ("", "", "")
        if not fault or self.path.startswith(DEBIAN) or not re.search(pattern, self.path):
            super().do_GET()
        elif fault == "500":
            self.send_error(500)
        elif fault == "stall":
            while FAULT.exists():
                time.sleep(0.1)
        elif fault != "down" and (file := self.send_head()):
            with file:
                body = file.read()
            middle = len(body) // 2
            tampered = body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]
            self.wfile.write(tampered if fault == "tamper" else body[:middle])
            while fault == "hang" and FAULT.exists():
                time.sleep(0.1)

    def translate_path(self, path):
        path = re.sub("^/compute/machine-learning/repos/", "/cuda/machine-learning/", path)
        path = path.removeprefix(DEBIAN)
        path = re.sub("^/compute/cuda/(repos/)?", "/cuda/", path)
        return super().translate_path(path.replace("/slow/", "/", 1))

    def _send_rest(self, start):
        path = Path(self.translate_path(self.path))
        size = path.stat().st_size
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.send_header("Content-Length", str(size - start))
        self.send_header("Last-Modified", self.headers["If-Range"])
        self.end_headers()
        return io.BytesIO(path.read_bytes()[start:])

    def send_head(self):
        if "local_installers" in self.path and self.headers["Range"]:
            return self._send_rest(int(self.headers["Range"].strip("bytes=-")))
        if not self.path.endswith("/downloads.json"):
            return super().send_head()
        with open(self.translate_path(self.path), "rb") as file:
            body = file.read().replace(
                b"@SERVER@", f"{self.scheme}://{self.headers['Host']}".encode()
            )
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return io.BytesIO(body)

    def send_error(self, code, *details):
        super().send_error(403 if code == 404 and "/whl" in self.path else code, *details)

    def copyfile(self, source, outputfile):
        is_slow = self.path.startswith("/slow/")
        while chunk := source.read(1 << 16 if is_slow else 1 << 20):
            outputfile.write(chunk)
            if is_slow:
                time.sleep(0.1)


def listen(folder, address="127.0.0.1", port=0):
    return ThreadingHTTPServer((address, int(port)), functools.partial(Handler, directory=folder))


if __name__ == "__main__":
    server = listen(*sys.argv[1:])
    print(server.server_port, flush=True)
    server.serve_forever()
