import threading
from types import SimpleNamespace

import pytest
from wslcuda.target.base import cli_socket

from wslcuda.engine import prefetching

WHEELS = prefetching.Prefetch({}, "dev")


@pytest.fixture
def link():
    called = threading.Event()

    def call(*_, **__):
        called.set()
        return ["No room."]

    environment = {cli_socket.VARIABLE: "socket"}
    return SimpleNamespace(environment=environment, call=call, called=called, unwatch=lambda: None)


def test_the_wheels_are_fetched_once_dpkg_unpacks(link):
    unpacking, log = threading.Event(), []
    with prefetching.fetch_meanwhile(WHEELS, link, unpacking, log.append):
        unpacking.set()
        assert link.called.wait(60)
    assert log == ["The wheels were not fetched ahead of their turn:\n  No room."]


def test_a_run_that_ends_before_dpkg_fetches_no_wheel(link):
    with prefetching.fetch_meanwhile(WHEELS, link, threading.Event(), pytest.fail):
        pass
    assert not link.called.is_set()
