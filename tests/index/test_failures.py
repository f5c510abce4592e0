"""Each way of getting no answer is named, and none is taken for "no such version"."""

import contextlib
import socket
import ssl
import subprocess
import time

import pytest

import wslcuda
from tests import servers
from wslcuda.index import web
from wslcuda.index.live import LiveIndex
from wslcuda.target import Problem

PAGE = servers.page("torch-2.0.1+cu117-cp310-cp310-linux_x86_64.whl")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextlib.contextmanager
def not_listening():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def list_wheels(url):
    return LiveIndex("linux-x86_64").list_wheels(url + "/whl/cu117", "torch")


def catch_failure(url):
    with pytest.raises(Problem) as caught:
        list_wheels(url)
    return caught.value


def cut_short(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9999\r\n\r\n" + PAGE)


def endless(request):
    with contextlib.suppress(OSError):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            request.wfile.write(b" ")
            time.sleep(0.01)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda _: (500, b""), "HTTP Error 500"),
        (lambda _: (401, b""), "asks for credentials"),
        (lambda _: (200, b"<h1>Welcome, guest</h1><form></form>"), "other than the index"),
        (lambda request: request.rfile.read(1) and None, "timed out"),
        (cut_short, "cut short"),
        (endless, "does not end"),
    ],
)
def test_a_server_that_misbehaves(answer, expected, monkeypatch):
    monkeypatch.setattr(web, "SILENCE_S", 1)
    monkeypatch.setattr(web, "DEADLINE_S", 0.5 if answer is endless else 60)
    with servers.answering(answer) as url:
        problem = catch_failure(url)
    assert problem.code == "mirror-unreachable"
    assert expected in " ".join([problem.message, *problem.evidence])


@pytest.mark.parametrize("status", [403, 404])
def test_missing_is_an_answer(status):
    with servers.answering(lambda _: (status, servers.S3_DENIAL)) as url:
        assert list_wheels(url) == []


def test_a_passing_500_is_asked_again():
    replies = [(200, PAGE), (500, b"")]
    with servers.answering(lambda _: replies.pop()) as url:
        assert [wheel.version for wheel in list_wheels(url)] == ["2.0.1+cu117"]


def test_an_unknown_certificate_is_a_tls_failure_and_the_hint_mends_it(tmp_path, monkeypatch):
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem "
        "-out cert.pem -subj /CN=lab -addext subjectAltName=IP:127.0.0.1",
        shell=True,
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    listening = servers.listening(lambda _: (200, PAGE))
    listening.socket = context.wrap_socket(listening.socket, server_side=True)
    with servers.running(listening) as url:
        secure = url.replace("http:", "https:")
        problem = catch_failure(secure)
        assert (problem.code, "SSL_CERT_FILE" in problem.hint) == ("corporate-tls-proxy", True)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert len(list_wheels(secure)) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("status", [403, 407, 502, None])
def test_a_proxy_that_refuses_is_named_and_its_password_is_not(scheme, status, monkeypatch):
    proxy = (
        servers.answering(lambda _: (status, b"<h1>Blocked</h1>")) if status else not_listening()
    )
    with proxy as proxy_url, not_listening() as url:
        monkeypatch.setenv(f"{scheme}_proxy", proxy_url.replace("//", "//me:hunter2@"))
        problem = catch_failure(url.replace("http", scheme))
    assert (problem.code, f"{scheme}_proxy" in problem.hint) == ("proxy-failed", True)
    assert "hunter2" not in str(problem.to_json())


def test_the_indexs_own_403_passes_through_a_proxy(monkeypatch):
    with servers.answering(lambda _: (403, servers.S3_DENIAL)) as proxy, not_listening() as url:
        monkeypatch.setenv("http_proxy", proxy)
        assert list_wheels(url) == []


def test_with_no_network_pick_answers_from_the_catalog_and_says_so():
    with not_listening() as url:

        def pick(**settings):
            return wslcuda.pick(os="linux", gpu="3080", torch_mirror=url, **settings)

        result = pick(cuda="11.7")
        assert result.stack.packages["torch"] == "2.0.1+cu117"
        assert "from the catalog alone" in result.warnings[0]
        assert "Connection refused" in result.warnings[0]
        error = pick(cuda="11.7", python="3.12").error
        assert error.code == "no-wheel-for-python"
        assert "from the catalog alone" in error.evidence[-1]
        for only_the_index_knows in ({"nightly": True}, {"torch": "2.17.0"}):
            assert pick(**only_the_index_knows).error.code == "mirror-unreachable"
