"""What an install says when it ends with another set than the planned one."""

import pytest
from wslcuda.target.envs import venv_install, venv_state

from wslcuda.target import Problem


def test_a_companion_that_a_folder_brings_is_named_with_the_flag_that_plans_it(monkeypatch):
    state = {"state": "absent", "packages": {"torch": "2.14.1", "torchvision": "0.29.1"}}
    monkeypatch.setattr(venv_state, "observe", lambda _: state)
    wanted = {
        "path": "/e",
        "packages": {"torch": "2.14.1"},
        "extras": [],
        "additions": [],
        "files": {},
    }
    with pytest.raises(Problem) as raised:
        venv_install._require_planned_set(wanted)
    assert raised.value.hint == "Add --packages torch,torchvision"
