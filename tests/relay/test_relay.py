"""The relay between clients and a server of the test's own."""

import base64
import contextlib
import functools
import hashlib
import http.server
import os
import re
import socket
import threading
import tracemalloc
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from wslcuda.target.net import apt_relay, network

from wslcuda.relay.server import Builds, Server
from wslcuda.relay.store import Store
from wslcuda.relay.upstream import Upstream
from wslcuda.target import Problem

BODY = os.urandom(1 << 20) * 24
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


class Origin(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.server.files.get(self.path)
        server.logins[self.path] = self.headers["Authorization"]
        if body and (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
            part = body[int(span[1]) : int(span[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part)
            return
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
        server.refuses_head, server.logins = False, {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def new_store(tmp_path):
    return lambda: Store(network.Network({}), tmp_path / "files")


@pytest.fixture
def upstream(new_store):
    upstream = Upstream(new_store())
    with Server(upstream) as server:
        upstream.relay_url = server.url
        DIRECT.addheaders = [("Proxy-Authorization", basic("me:" + server.issue_token()))]
        yield upstream


@pytest.fixture
def relay(origin, upstream):
    upstream.allow(origin.url)
    return functools.partial(network.format_relayed, upstream.relay_url)


def ask(upstream, url, method="GET", **headers):
    relayed = network.format_relayed(upstream.relay_url, url)
    try:
        with DIRECT.open(urllib.request.Request(relayed, None, headers, method=method)) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code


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
    with (
        pytest.raises(Problem, match="a download failed"),
        contextlib.closing(new_store()) as store,
    ):
        store.fetch(origin.url + "/big.whl")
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


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT", "DELETE"])
@pytest.mark.parametrize("login", [None, "me:wrong", "me:"])
def test_every_request_needs_a_token(origin, upstream, relay, method, login):
    DIRECT.addheaders = [("Proxy-Authorization", basic(login))] if login else []
    assert (ask(upstream, origin.url + "/big.whl", method), origin.logins) == (403, {})


def test_a_login_goes_only_with_a_mirrors_own_urls(origin, upstream, tmp_path):
    other = origin.url.replace("127.0.0.1", "localhost")
    logins = "machine 127.0.0.1 login me password a\nmachine localhost login me password b\n"
    (tmp_path / ".netrc").write_text(logins)
    page = f'<a href="/files/a.whl"></a><a href="{other}/linked.whl"></a>'.encode()
    paths = ("/files/a.whl", "/files/b.whl", "/linked.whl", "/hr/pay.txt", "/simple-not/x")
    origin.files = {"/simple/a/": page} | dict.fromkeys(paths, b"x")
    upstream.allow(origin.url + "/simple")
    with mock.patch.dict(os.environ, NETRC=str(tmp_path / ".netrc")):
        for url in (origin.url + "/simple/a/", origin.url + paths[0], other + "/linked.whl"):
            assert ask(upstream, url) == 200
        for path in (
            *("/hr/pay.txt", "/hr/pay.txt?/dists/", "/hr/pay.deb", "/files/b.whl", "/simple-not/x"),
            *("/simple/../hr/pay.txt", "/simple/%2e%2e/hr/pay.txt", "/simple/..%2fhr/pay.txt"),
        ):
            assert [ask(upstream, server + path) for server in (origin.url, other)] == [403, 403]
    mine = basic("me:a")
    assert origin.logins == {"/simple/a/": mine, "/files/a.whl": mine, "/linked.whl": None}


def test_a_hosts_apt_source_gets_the_hosts_login_and_never_the_controllers(
    origin, upstream, tmp_path
):
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password a\n")
    origin.files = dict.fromkeys(["/esm/InRelease", "/esm/a.deb", "/other/a.deb"], b"x")
    upstream.allow_apt_source(origin.url + "/esm/")
    assert ask(upstream, origin.url + "/esm/a.deb") == 403  # It is the controller's loopback.
    with (
        mock.patch("wslcuda.relay.upstream._is_near", return_value=False),
        mock.patch.dict(os.environ, NETRC=str(tmp_path / ".netrc")),
    ):
        upstream.allow_apt_source(origin.url + "/esm/")
        assert ask(upstream, origin.url + "/esm/InRelease") == 200
        assert ask(upstream, origin.url + "/esm/a.deb", Authorization=basic("bearer:t")) == 200
        assert ask(upstream, origin.url + "/other/a.deb") == 403
    assert origin.logins == {"/esm/InRelease": None, "/esm/a.deb": basic("bearer:t")}


def test_apts_logins_follow_its_renamed_urls():
    conf = "machine esm.example/apps/ login bearer password t\nmachine\thttp://h:81\nlogin a\n"
    assert apt_relay.reroute_logins(conf, "R").split() == [
        *("machine", "R/get/https/esm.example/apps/", "login", "bearer", "password", "t"),
        *("machine", "R/get/http/h:81/", "login", "a"),
    ]


def test_a_wheels_end_comes_without_the_rest(origin, new_store):
    file = new_store().open(origin.url + "/big.whl")
    assert file.read(len(BODY) - 9, 9) == BODY[-9:]
    assert file.path.stat().st_size == 0


def test_two_runs_that_fetch_one_file_at_once_both_get_it(origin, new_store, tmp_path):
    files = [new_store().open(origin.url + "/big.whl") for _ in range(2)]
    for offset in range(0, len(BODY), 1 << 20):
        assert {file.read(offset, 1) for file in files} == {BODY[offset : offset + 1]}
    assert {file.finish() for file in files} == {hashlib.sha256(BODY).hexdigest()}
    assert [path.suffix for path in (tmp_path / "files/urls").iterdir()] == [".json"]


@pytest.mark.parametrize("sha256", [None, hashlib.sha256(BODY).hexdigest()], ids=bool)
def test_a_kept_file_that_is_damaged_is_fetched_again(origin, new_store, sha256):
    new_store().fetch(origin.url + "/big.whl", sha256).write_bytes(b"")
    assert new_store().fetch(origin.url + "/big.whl", sha256).read_bytes() == BODY


def test_one_failed_name_lookup_is_tried_again(origin, new_store):
    answers = [socket.gaierror(-3, "Temporary failure"), mock.DEFAULT]
    with mock.patch("socket.getaddrinfo", wraps=socket.getaddrinfo, side_effect=answers):
        assert new_store().fetch(origin.url + "/big.whl").read_bytes() == BODY
