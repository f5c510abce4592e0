"""The controller on Python 3.14, which Ubuntu 26.04 has, with the newest ansible-core."""

import pytest

from tests.lab import conda, states
from tests.scenarios.cli import QUICKLY, results, settled

pytestmark = [pytest.mark.lab, pytest.mark.full]


def test_up_runs_on_python_3_14_with_the_newest_ansible_core(start):
    host = start(states.bare_wsl)
    host.copy_in(conda.folder("python=3.14"), "/opt/python")
    run = "/opt/python/bin/python3.14 /src/run"
    report = settled(host, f"up --cuda 11.7 {QUICKLY}", program=run)
    assert results(report)["nvcc compiles"] == "passed"
    version = host.run("LC_ALL=C.UTF-8 ~/.cache/wslcuda/run-*/bin/ansible --version </dev/null")
    assert version.startswith("ansible [core 2.22")
    assert "python version = 3.14" in version
