import pytest

from wslcuda.hosts import logins, ssh
from wslcuda.target import Problem

DROPPED = "kex_exchange_identification: read: Connection reset by peer"
DOWN = "channel 0: open failed: connect failed: Connection refused\nstdio forwarding failed\n"


@pytest.mark.parametrize(
    ("said", "tries"), [(DROPPED, 5), (DOWN + DROPPED, 1), ("dev@box: Permission denied", 1)]
)
def test_only_a_connection_that_sshd_dropped_unread_is_tried_again(monkeypatch, said, tries):
    monkeypatch.setattr(logins.time, "sleep", lambda _: None)
    calls = []

    def log_in():
        calls.append(said)
        raise ssh.explain(said, was_connected=False)

    with pytest.raises(Problem):
        logins.log_in_throttled("jump", log_in)
    assert len(calls) == tries
