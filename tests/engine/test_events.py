import io

import pytest

from wslcuda.engine.ansible_events import EventHandler


def follow(result, role="cuda_toolkit"):
    log, events = io.StringIO(), []
    handler = EventHandler(log, events.append)
    data = {"role": f"wslcuda.gpu.{role}", "task": "A task"}
    handler.handle({"event": "playbook_on_task_start", "event_data": data, "stdout": "TASK\r\n"})
    handler.handle({"event": "runner_on_failed", "event_data": data | {"res": result}})
    handler.finish(succeeded=False)
    return (
        handler,
        log.getvalue(),
        [(event.kind, event.step) for event in events if event.kind != "output"],
    )


def test_a_problem_is_shown_in_short_and_logged_in_full():
    problem = {
        "code": "apt-failed",
        "message": "apt-get failed",
        "evidence": ["E: no"],
        "hint": None,
    }
    handler, log, events = follow({"problem": problem, "log": "Get:1 x\nE: no"})
    assert (handler.error.code, handler.error.evidence) == ("apt-failed", ["E: no"])
    assert log == "TASK\nGet:1 x\nE: no\n"
    assert events == [("started", "cuda_toolkit"), ("failed", "cuda_toolkit")]


@pytest.mark.parametrize(
    "result", [{"msg": "Read-only"}, {"results": [{"failed": True, "msg": "Read-only"}]}]
)
def test_any_other_failure_shows_ansibles_message(result):
    assert follow(result)[0].error.evidence == ["Read-only"]


def test_a_role_that_another_includes_gets_no_line_of_its_own():
    events = []
    handler = EventHandler(io.StringIO(), events.append)
    for role in ("cuda_repo", "driver", "cuda_repo", "driver", "cuda_toolkit"):
        data = {"role": f"wslcuda.gpu.{role}"}
        handler.handle({"event": "playbook_on_task_start", "event_data": data})
    started = [event.step for event in events if event.kind == "started"]
    assert started == ["cuda_repo", "driver", "cuda_toolkit"]


def test_a_failed_start_shows_ansibles_last_lines():
    handler = EventHandler(io.StringIO(), lambda event: None)
    handler.handle({"event": "verbose", "stdout": "ERROR: Ansible requires UTF-8"})
    handler.finish(succeeded=False)
    assert (handler.error.evidence, handler.changed) == (["ERROR: Ansible requires UTF-8"], False)
