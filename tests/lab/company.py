"""A stand-in for a company's network, run inside a lab host: python3 company.py FOLDER.

Its mirror has a name that only its proxy knows, and a certificate from its own CA. Both want a
login. The proxy passes other names on, so that the registries stay in reach.
"""

import base64
import contextlib
import functools
import select
import socket
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MIRROR = "mirror.invalid"
MIRROR_LOGIN = "ci:m1rror$ecret/@:%"
PROXY_LOGIN = "staff:pr0xy$ecret"


def _has_login(request, header, login):
    return request.headers[header] == "Basic " + base64.b64encode(login.encode()).decode()


def _deny(request, status, header):
    request.send_response(status)
    request.send_header(header, 'Basic realm="lab"')
    request.send_header("Content-Length", "0")
    request.end_headers()


def _mirror(folder):
    import server

    class Handler(server.Handler):
        scheme = "https"

        def send_head(self):
            if _has_login(self, "Authorization", MIRROR_LOGIN):
                return super().send_head()
            return _deny(self, 401, "WWW-Authenticate")

    listening = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory="/lab"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{folder}/mirror.pem", f"{folder}/mirror.key")
    listening.socket = context.wrap_socket(listening.socket, server_side=True)
    return listening


def _proxy(mirror_port):
    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            if not _has_login(self, "Proxy-Authorization", PROXY_LOGIN):
                _deny(self, 407, "Proxy-Authenticate")
                return
            name, _, port = self.path.partition(":")
            address = ("127.0.0.1", mirror_port) if name == MIRROR else (name, int(port))
            with socket.create_connection(address) as far, contextlib.suppress(OSError):
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def start(host):
    """Start the servers, and return the proxy's port. The CA's certificate is /company/ca.pem."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    return host.root(f"""
        mkdir /company; cd /company
        {new} -keyout ca.key -out ca.pem -subj /CN=company -addext keyUsage=keyCertSign
        {new} -keyout mirror.key -out mirror.pem -subj /CN=mirror -CA ca.pem -CAkey ca.key \\
            -addext subjectAltName=DNS:{MIRROR} -addext basicConstraints=CA:FALSE
        setsid python3 -B /src/tests/lab/company.py /company >port 2>requests </dev/null &
        while [ ! -s port ]; do sleep 0.1; done; cat port
    """).strip()


if __name__ == "__main__":
    mirror = _mirror(sys.argv[1])
    threading.Thread(target=mirror.serve_forever, daemon=True).start()
    proxy = _proxy(mirror.server_port)
    print(proxy.server_port, flush=True)
    proxy.serve_forever()
