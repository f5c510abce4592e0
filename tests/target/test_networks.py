"""Which proxy, certificates and logins go where, and how failures are named."""

import fcntl
import os

import pytest

import wslcuda
from tests import servers
from wslcuda.index import pages
from wslcuda.index.live import LiveIndex
from wslcuda.settings import networks, sources
from wslcuda.target import Problem, apt_lock, causes, network, web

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
    found = networks.of_host(sources.gather({"proxy": asked}), greeting, False, False)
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
            web.open_url(network.Network(logins=((url, "me", "pw"),)), url + "/x", 5).close()
    assert seen == ["Basic bWU6cHc=", None]


def test_a_ca_file_must_hold_a_certificate_and_never_passes_on_a_key(tmp_path):
    [first, *_] = network.certificates_in(open(network.SYSTEM_BUNDLE).read())  # noqa: SIM115
    key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
    (tmp_path / "ca.pem").write_text((key + first).replace("\n", "\r\n"))
    request = sources.gather({"ca_file": "ca.pem"})
    assert first in networks.of_host(request, NOTHING, True, True).certificates
    assert "PRIVATE" not in networks.of_host(request, NOTHING, True, True).certificates
    (tmp_path / "ca.pem").write_text(key)
    with pytest.raises(wslcuda.UsageError, match="holds no certificate"):
        networks.of_this_machine(request)


def test_an_oversized_page_is_refused_before_it_is_read():
    def announce(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 99999999\r\n\r\n")

    with servers.answering(announce) as url, pytest.raises(Problem) as caught:
        LiveIndex("linux-x86_64").wheels(url, "torch")
    assert "larger than 64 MiB" in caught.value.evidence[0]


@pytest.mark.parametrize("piece", ["<", "<a ", "<a href=", "<div>"])
def test_a_page_of_unclosed_or_nested_tags_has_no_wheels(piece):
    # A pattern that backtracks would take hours over these.
    text = piece * 500_000
    pages.is_project_page(text, "torch")
    assert pages.wheels(text, "http://127.0.0.1/", "linux-x86_64") == []


@pytest.mark.parametrize(
    ("said", "code"),
    [
        (
            "E: Failed to fetch x  Hash Sum mismatch\nwrite (28: No space left on device)",
            "no-space",
        ),
        ("certificate verify failed: certificate is not yet valid", "clock-skew"),
        ("E: Release file for x is expired (invalid since 300d)", "clock-skew"),
        ("invalid peer certificate: UnknownIssuer", "corporate-tls-proxy"),
        ("dpkg: error processing package x (--configure)", "apt-failed"),
    ],
)
def test_the_cause_behind_a_failure(said, code):
    assert causes.explained(Problem("apt-failed", "apt-get failed", [said])).code == code


def test_a_lock_that_is_never_released_ends_the_wait_with_its_holder(tmp_path, monkeypatch):
    monkeypatch.setattr(apt_lock, "_LOCKS", [str(tmp_path / "lock")])
    monkeypatch.setattr(apt_lock, "WAIT_S", 0)
    with open(tmp_path / "lock", "w") as file:
        apt_lock.wait()
        fcntl.lockf(file, fcntl.LOCK_EX)
        with pytest.raises(Problem, match=rf"\(process {os.getpid()}\) has held apt's lock"):
            apt_lock.wait()
