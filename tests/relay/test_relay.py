"""The relay between clients and a server of the test's own."""

import functools
import hashlib
import http.server
import os
import threading
import tracemalloc
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from wslcuda.target.net import network

from wslcuda.relay.builds import Builds
from wslcuda.relay.server import Server
from wslcuda.relay.store import Store
from wslcuda.relay.upstream import Upstream
from wslcuda.target import Problem

BODY = os.urandom(1 << 20) * 24
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Origin(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.server.files.get(self.path)
        etag = body and hashlib.sha256(body[:99]).hexdigest()
        if body is None or self.headers["If-None-Match"] == etag:
            self.send_error(404 if body is None else 304)
            return
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == etag else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("Content-Length", str(len(body) - start))
        self.send_header("ETag", etag)
        self.end_headers()
        part = memoryview(body)[start : server.cuts.pop() if server.cuts else None]
        server.sent += len(part)
        self.wfile.write(part)

    def do_HEAD(self):
        body = self.server.files.get(self.path)
        self.send_response(405 if self.server.refuses_head else 200 if body else 404)
        self.send_header("Content-Length", str(len(body or "")))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def origin():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Origin) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.cuts, server.sent = {"/big.whl": BODY}, [], 0
        server.refuses_head = False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def new_store(tmp_path):
    return lambda: Store(network.Network({}), tmp_path / "files")


@pytest.fixture
def relay(origin, new_store):
    upstream = Upstream(new_store())
    upstream.allow(origin.url)
    with Server(upstream) as server:
        upstream.relay_url = server.url
        yield functools.partial(network.format_relayed, server.url)


def hash_url(url):
    digest = hashlib.sha256()
    with DIRECT.open(url) as response:
        while chunk := response.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()


def test_eight_clients_cost_one_download_and_no_memory_of_its_size(origin, relay):
    tracemalloc.start()
    with ThreadPoolExecutor(8) as pool:
        digests = set(pool.map(hash_url, [relay(origin.url + "/big.whl")] * 8))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (digests, origin.sent) == ({hashlib.sha256(BODY).hexdigest()}, len(BODY))
    assert peak < len(BODY)


def ask_size(url):
    with DIRECT.open(urllib.request.Request(url, method="HEAD")) as response:
        return int(response.headers["Content-Length"])


def test_asking_for_a_size_fetches_nothing(origin, relay):
    assert (ask_size(relay(origin.url + "/big.whl")), origin.sent) == (len(BODY), 0)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        ask_size(relay(origin.url + "/other.whl"))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        ask_size(relay(origin.url.replace("127.0.0.1", "localhost") + "/big.whl"))


def test_a_size_is_told_though_the_server_refuses_head(origin, relay):
    origin.refuses_head = True
    assert ask_size(relay(origin.url + "/big.whl")) == len(BODY)


def test_a_dropped_download_resumes_in_this_run_or_the_next(origin, new_store):
    origin.cuts = [9 << 20] * 5
    with pytest.raises(Problem, match="a download failed"):
        new_store().fetch(origin.url + "/big.whl")
    origin.cuts = [15 << 20]
    assert new_store().fetch(origin.url + "/big.whl").read_bytes() == BODY
    assert origin.sent < len(BODY) + 99


def test_a_kept_file_is_fetched_again_only_once_it_has_changed(origin, new_store):
    url = origin.url + "/big.whl"
    assert new_store().fetch(url) == new_store().fetch(url)
    assert origin.sent == len(BODY)
    origin.files["/big.whl"] = b"new"
    assert new_store().fetch(url).read_bytes() == b"new"
    with pytest.raises(Problem, match="not the expected file"):
        new_store().fetch(url, "0" * 64)


@pytest.mark.parametrize(("span", "part"), [("5-9", slice(5, 10)), ("-7", slice(-7, None))])
def test_a_range_is_served(origin, relay, span, part):
    request = urllib.request.Request(
        relay(origin.url + "/big.whl"), None, {"Range": "bytes=" + span}
    )
    assert DIRECT.open(request).read() == BODY[part]


def test_an_indexs_links_lead_through_the_relay_and_no_other_server_is_asked(origin, relay):
    other = origin.url.replace("127.0.0.1", "localhost")
    for path in ("/big.whl", "/dists/stable/InRelease"):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            DIRECT.open(relay(other + path))
    origin.files["/a/"] = f'<a href="/big.whl#sha256=1"> <a href="{other}/big.whl">'.encode()
    page = DIRECT.open(relay(origin.url + "/a/")).read().decode()
    links = [relay(origin.url + "/big.whl#sha256=1"), relay(other + "/big.whl")]
    assert page.split('"')[1::2] == links
    assert hash_url(links[1]) == hashlib.sha256(BODY).hexdigest()


def test_one_host_builds_and_another_takes_over_only_if_it_dies(tmp_path):
    builds, alive = Builds(tmp_path), {"a", "b", "c"}
    for name in alive:
        builds.add_host(name, functools.partial(alive.__contains__, name))
    assert [builds.claim("key", name, 0) for name in "ab"] == [True, False]
    alive.remove("a")
    assert [builds.claim("key", name, 0) for name in "bc"] == [True, False]
    builds.release("key", tmp_path / "x.whl")
    assert builds.claim("key", "c", 0) == tmp_path / "x.whl"
