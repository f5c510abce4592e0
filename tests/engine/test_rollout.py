import signal
import threading
from types import SimpleNamespace

import pytest

from wslcuda.engine import execution, rollout
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import HostReport
from wslcuda.settings import sources


@pytest.fixture
def ctrl_c():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler


def test_a_second_ctrl_c_while_the_first_is_handled_does_not_end_the_wait(monkeypatch, ctrl_c):
    stopped, kinds = threading.Event(), []

    def apply(*_):
        ctrl_c()
        assert stopped.wait(30)

    def emit(event):
        kinds.append(event.kind)
        if event.kind == "stopping":
            ctrl_c()

    monkeypatch.setattr(execution, "apply", apply)
    member = FleetHost(
        sources.gather({}), SimpleNamespace(stop=stopped.set), HostReport(name="box")
    )
    try:
        rollout.Rollout([member], {"box": None}, emit).run()
    except KeyboardInterrupt:
        kinds.append("left")
    assert kinds == ["stopping", "ended"]
