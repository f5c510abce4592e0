import contextlib
import time

import pytest
from wslcuda.target.base import shell, streaming
from wslcuda.target.net import downloader, http_client
from wslcuda.target.nvidia import repository_key

from tests import servers
from wslcuda.target import Problem


def drip(head):
    def answer(request):
        with contextlib.suppress(OSError):
            request.wfile.write(head)
            while True:
                request.wfile.write(b"x")
                time.sleep(0.05)

    return answer


@pytest.mark.parametrize("head", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_server_that_drips_its_headers_or_its_body_is_given_up(monkeypatch, tmp_path, head):
    monkeypatch.setattr(repository_key, "_TIMEOUT_S", 0.3)
    monkeypatch.setattr(downloader, "_RETRY_AFTER_S", 0)
    monkeypatch.setattr(http_client, "DEADLINE_S", 0.1)
    with servers.answering(drip(head)) as url:
        wanted = {"url": url + "/", "key": "A" * 40, "name": "wsl-ubuntu"}
        for read in (
            lambda: repository_key.fetch(wanted),
            lambda: downloader.download(url, str(tmp_path / "file")),
        ):
            with pytest.raises(Problem) as raised:
                read()
            assert "does not end" in raised.value.evidence[0]


def test_a_download_that_keeps_its_pace_outlasts_the_first_deadline(monkeypatch, tmp_path):
    def steadily(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(8):
            request.wfile.write(bytes(100_000))
            time.sleep(0.09)

    monkeypatch.setattr(http_client, "DEADLINE_S", 0.5)
    with servers.answering(steadily) as url:
        downloader.download(url, str(tmp_path / "file"))
    assert (tmp_path / "file").stat().st_size == 800_000


def test_an_installer_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(shell, "LARGE_DOWNLOAD_S", 0)
    monkeypatch.setattr(streaming, "_PAUSE_S", 0.01)
    with pytest.raises(Problem, match="sleep has not ended"):
        streaming.run(["sleep", "600"], shell.build_environment())
