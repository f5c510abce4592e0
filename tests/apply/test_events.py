import io

import pytest

from wslcuda.engine.ansible_events import EventHandler


def follow(result, role="cuda_toolkit"):
    log, events = io.StringIO(), []
    follower = EventHandler(log, events.append)
    data = {"role": f"wslcuda.gpu.{role}", "task": "A task"}
    follower.handle({"event": "playbook_on_task_start", "event_data": data, "stdout": "TASK\r\n"})
    follower.handle({"event": "runner_on_failed", "event_data": data | {"res": result}})
    follower.finish(succeeded=False)
    return (
        follower,
        log.getvalue(),
        [(each.kind, each.step) for each in events if each.kind != "output"],
    )


def test_a_problem_is_shown_in_short_and_logged_in_full():
    problem = {
        "code": "apt-failed",
        "message": "apt-get failed",
        "evidence": ["E: no"],
        "hint": None,
    }
    follower, log, events = follow({"problem": problem, "log": "Get:1 x\nE: no"})
    assert (follower.error.code, follower.error.evidence) == ("apt-failed", ["E: no"])
    assert log == "TASK\nGet:1 x\nE: no\n"
    assert events == [("started", "cuda_toolkit"), ("failed", "cuda_toolkit")]


@pytest.mark.parametrize(
    "result", [{"msg": "Read-only"}, {"results": [{"failed": True, "msg": "Read-only"}]}]
)
def test_any_other_failure_shows_ansibles_message(result):
    assert follow(result)[0].error.evidence == ["Read-only"]


def test_a_failed_start_shows_ansibles_last_lines():
    follower = EventHandler(io.StringIO(), lambda event: None)
    follower.handle({"event": "verbose", "stdout": "ERROR: Ansible requires UTF-8"})
    follower.finish(succeeded=False)
    assert (follower.error.evidence, follower.changed) == (["ERROR: Ansible requires UTF-8"], False)
