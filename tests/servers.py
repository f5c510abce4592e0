"""Loopback servers for the tests that run on this machine."""

import contextlib
import gzip
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab import server

S3_DENIAL = b"<Error><Code>AccessDenied</Code></Error>"


@contextlib.contextmanager
def running(listening):
    """Its URL, while it serves."""
    with listening:
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listening.server_port}"
        finally:
            listening.shutdown()


def of_folder(folder):
    return running(server.listen(folder))


def listening(answer):
    """`answer` gets the handler, and returns a status and a body, or None if it has answered."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if reply := answer(self):
                self.send_response(reply[0])
                self.send_header("Content-Length", str(len(reply[1])))
                self.end_headers()
                self.wfile.write(reply[1])

        do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    return Server(("127.0.0.1", 0), Handler)


def answering(answer):
    return running(listening(answer))


def of_pages(pages):
    """An index of bodies by path, which denies everything else as the real one does."""
    return answering(lambda it: (200, pages[it.path]) if it.path in pages else (403, S3_DENIAL))


def page(*names):
    links = (
        f'<a href="../{each.replace("+", "%2B")}" data-core-metadata="true">' for each in names
    )
    return "\n".join(f"{link}{name}</a>" for link, name in zip(links, names, strict=True)).encode()


def real_pages(shared):
    """By path. Their links lose the host, so that nothing follows them off this machine."""
    pages = {}
    for path in (shared / "real/torch-index").glob("*/*.html.gz"):
        body = re.sub(rb'href="https://[^/]+', b'href="', gzip.decompress(path.read_bytes()))
        variant, project = path.parent.name, path.name.partition(".")[0]
        # Only the page that mixes all nightly variants was kept.
        nightlies = [f"nightly/{each}" for each in ("cpu", "cu126", "cu128", "cu129", "cu130")]
        for folder in nightlies if variant == "nightly" else [variant]:
            pages[f"/whl/{folder}/{project}/"] = body
    return pages
