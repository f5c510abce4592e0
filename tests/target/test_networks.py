"""Which proxy, certificates and logins go where, and how failures are named."""

import fcntl
import os
import ssl
import subprocess

import pytest
from wslcuda.target.apt import apt_lock
from wslcuda.target.base import failure_hints
from wslcuda.target.net import http_client, network

import wslcuda
from tests import servers
from wslcuda.index import pages
from wslcuda.index.live import LiveIndex
from wslcuda.settings import networks, sources
from wslcuda.target import Problem

NOTHING = {"proxies": {}, "certificates": []}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in network.PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("ours", "theirs", "asked", "expected"),
    [
        ("http://office.invalid", None, None, "http://office.invalid"),
        ("http://office.invalid", "http://rack.invalid", None, "http://rack.invalid"),
        ("http://127.0.0.1:3128", None, None, None),
        ("http://office.invalid", None, "none", None),
        (None, "http://rack.invalid", "http://a:b@p.invalid", "http://a:b@p.invalid"),
    ],
)
def test_the_proxy_of_a_remote_host(ours, theirs, asked, expected, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", ours or "")
    greeting = NOTHING | {"proxies": {"https_proxy": theirs} if theirs else {}}
    found = networks.build_host_network(sources.gather({"proxy": asked}), greeting, False, False)
    assert found.proxies.get("https_proxy") == expected


def test_a_login_does_not_follow_a_redirect_to_another_server():
    seen = []

    def record(request):
        seen.append(request.headers["Authorization"])
        return 200, b""

    with servers.answering(record) as other:

        def redirect(request):
            record(request)
            request.wfile.write(f"HTTP/1.0 302 Found\r\nLocation: {other}/x\r\n\r\n".encode())

        with servers.answering(redirect) as url:
            http_client.open_url(
                network.Network(logins=((url, "me", "pw"),)), url + "/x", 5
            ).close()
    assert seen == ["Basic bWU6cHc=", None]


def test_a_ca_file_must_hold_a_certificate_and_never_passes_on_a_key(tmp_path):
    [first, *_] = network.extract_certificates(open(network.SYSTEM_BUNDLE).read())  # noqa: SIM115
    key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
    (tmp_path / "ca.pem").write_text((key + first).replace("\n", "\r\n"))
    request = sources.gather({"ca_file": "ca.pem"})
    assert first in networks.build_host_network(request, NOTHING, True, True).certificates
    assert "PRIVATE" not in networks.build_host_network(request, NOTHING, True, True).certificates
    (tmp_path / "ca.pem").write_text(key)
    with pytest.raises(wslcuda.UsageError, match="holds no certificate"):
        networks.build_local_network(request)


def test_an_oversized_page_is_refused_before_it_is_read():
    def announce(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 99999999\r\n\r\n")

    with servers.answering(announce) as url, pytest.raises(Problem) as caught:
        LiveIndex("linux-x86_64").list_wheels(url, "torch")
    assert "larger than 64 MiB" in caught.value.evidence[0]


@pytest.mark.parametrize("piece", ["<", "<a ", "<a href=", "<div>"])
def test_a_page_of_unclosed_or_nested_tags_has_no_wheels(piece):
    # A pattern that backtracks would take hours over these.
    text = piece * 500_000
    pages.is_project_page(text, "torch")
    assert pages.parse_wheels(text, "http://127.0.0.1/", "linux-x86_64") == []


@pytest.mark.parametrize(
    ("output", "code"),
    [
        (
            "E: Failed to fetch x  Hash Sum mismatch\nwrite (28: No space left on device)",
            "no-space",
        ),
        ("certificate verify failed: certificate is not yet valid", "clock-skew"),
        ("E: Release file for x is expired (invalid since 300d)", "clock-skew"),
        ("invalid peer certificate: UnknownIssuer", "corporate-tls-proxy"),
        ("cause: Python installation is missing `distutils`, which is required", "uv-unavailable"),
        ("dpkg: error processing package x (--configure)", "apt-failed"),
    ],
)
def test_the_cause_behind_a_failure(output, code):
    assert failure_hints.explain(Problem("apt-failed", "apt-get failed", [output])).code == code


def test_a_lock_that_is_never_released_ends_the_wait_with_its_holder(tmp_path, monkeypatch):
    monkeypatch.setattr(apt_lock, "_LOCKS", [str(tmp_path / "lock")])
    monkeypatch.setattr(apt_lock, "WAIT_S", 0)
    with open(tmp_path / "lock", "w") as file:
        apt_lock.wait()
        fcntl.lockf(file, fcntl.LOCK_EX)
        with pytest.raises(Problem, match=rf"\(process {os.getpid()}\) has held apt's lock"):
            apt_lock.wait()


def fetch(url, settings=None):
    with http_client.open_url(settings or network.Network(), url, 5) as response:
        return response.read()


def test_a_permanent_redirect_is_followed_on_every_python(monkeypatch):
    monkeypatch.delattr("urllib.request.HTTPRedirectHandler.http_error_308", raising=False)

    def answer(request):
        if request.path == "/new":
            return 200, b"moved"
        request.send_response(308)
        request.send_header("Location", "/new")
        request.end_headers()
        return None

    with servers.answering(answer) as url:
        assert fetch(url + "/old") == b"moved"


@pytest.mark.parametrize(
    ("entry", "header"), [("machine 127.0.0.1", b"Basic Y2k6cHc="), ("default", b"None")]
)
def test_netrc_gives_a_login_to_the_host_that_it_names(entry, header, tmp_path):
    (tmp_path / ".netrc").write_text(f"{entry} login ci password pw\n")
    with servers.answering(
        lambda request: (200, str(request.headers["Authorization"]).encode())
    ) as url:
        assert fetch(url) == header


@pytest.mark.parametrize(
    ("exceptions", "answer"), [("127.0.0.0/8", b"own"), ("10.0.0.0/8", b"proxy")]
)
def test_no_proxy_takes_a_range(exceptions, answer, monkeypatch):
    with (
        servers.answering(lambda _: (200, b"own")) as url,
        servers.answering(lambda _: (200, b"proxy")) as proxy,
    ):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "a.invalid, " + exceptions)
        assert fetch(url) == answer


def test_a_company_ca_without_key_usage_is_trusted_where_python_is_strict(monkeypatch, tmp_path):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    script = f"""
        {new} -keyout ca.key -out ca.pem -subj /CN=company
        {new} -keyout own.key -out own.pem -subj /CN=mirror -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    """
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)
    usual = ssl.create_default_context

    def as_from_3_13():
        context = usual()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_3_13)
    listening, own = (
        servers.listening(lambda _: (200, b"ok")),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    own.load_cert_chain("own.pem", "own.key")
    listening.socket = own.wrap_socket(listening.socket, server_side=True)
    with servers.running(listening) as url:
        url = url.replace("http", "https")
        assert fetch(url, network.Network(certificates=(tmp_path / "ca.pem").read_text())) == b"ok"
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            fetch(url)
