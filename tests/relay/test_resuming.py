"""After a dropped tunnel, `up` goes on from the role that failed, and leaves none out."""

from types import SimpleNamespace

import pytest

from wslcuda.engine import execution
from wslcuda.results import Step

# A plan lists the roles by component, which is not the order in which they run.
PLANNED = ["cuda_repo", "cuda_toolkit", "build_deps", "driver", "cudnn", "torch"]
RUN = ["cuda_repo", "driver", "cuda_toolkit", "cudnn", "build_deps", "torch"]


@pytest.mark.parametrize("failing", RUN)
def test_the_failed_role_and_all_later_ones_run_again(monkeypatch, failing):
    tunnel, played = SimpleNamespace(drops=0, wait_until_open=lambda: True), []
    report = SimpleNamespace(result="ok", warnings=[])

    def play(playbook, extra_vars, *_):
        played.append(extra_vars["__wslcuda_roles"])
        if not tunnel.drops:
            tunnel.drops, report.result = 1, "failed"
        return SimpleNamespace(role=failing, checks=[], error=None)

    monkeypatch.setattr(execution, "_play", play)
    monkeypatch.setattr(execution, "_begin_journal", lambda *_: "")
    monkeypatch.setattr(execution.host_record, "remember", lambda *_: None)
    monkeypatch.setattr(execution.host_record, "remember_install", lambda *_: None)
    steps = [Step(role, "install", []) for role in PLANNED]
    plan = SimpleNamespace(steps=steps, roles={role: {} for role in PLANNED}, changes=[])
    execution._run_roles(plan, SimpleNamespace(tunnel=tunnel, is_stopped=False), None, report)
    assert (played, report.result) == ([RUN, RUN[RUN.index(failing) :]], "ok")
