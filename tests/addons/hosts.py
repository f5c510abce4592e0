"""Hosts of prebuilt wheels on loopback, with the paths and labels that the real ones use."""

import hashlib
import http.server
import json
import threading
from urllib.parse import quote, unquote


class Server(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.asked, self.files = f"http://127.0.0.1:{self.server_port}", [], {}
        self._pages = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_to_astral(self, channel, file, content=b"PK"):
        """List it as PEP 691 has it, with its hash."""
        page = f"/astral/{channel}/{file.split('-')[0].replace('_', '-')}/"
        self.files[f"/artifacts/{file}"] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        entry = {"filename": file, "url": f"../../../artifacts/{quote(file)}", "hashes": hashes}
        self._pages.setdefault(page, []).append(entry)
        self.files[page] = json.dumps({"files": self._pages[page]}).encode()

    def add_to_page(self, page, file, content=b"PK"):
        """List it on a plain page, without a hash."""
        self.files[f"{page.rpartition('/')[0]}/{file}"] = content
        link = f'<a href="{quote(file)}">{file}</a><br/>\n'
        self.files[page] = self.files.get(page, b"") + link.encode()

    def list_mirrors(self):
        hosts = ("astral", "github", "meta", "openmmlab", "pyg")
        return ["none", *(f"{host}={self.url}/{host}" for host in hosts)]


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((unquote(self.path), self.headers.get("Authorization")))
        content = self.server.files.get(unquote(self.path))
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass
