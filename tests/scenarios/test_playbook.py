"""The playbook waits its turn, and can be undone, as `up` can."""

import pytest

from tests.scenarios import common
from tests.scenarios.cli import VENV, play_site, system_state, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

SETTINGS = {"cuda": "11.7", "no_gpu_check": True, "no_build_deps": True}


def test_undo_takes_back_its_purge_and_its_installs_though_an_idle_run_came_after(start):
    host = start(common.dirty)
    before = system_state(host)
    play_site(host, SETTINGS)
    assert "changed=0" in play_site(host, SETTINGS)
    wslcuda(host, "undo --yes")
    assert system_state(host) == before
    assert host.attempt(f"test -e {VENV}").returncode == 1


def test_it_changes_nothing_beside_a_running_up(start):
    host = start(common.dirty)
    before = system_state(host)
    host.run("setsid flock /etc sleep 300 >/dev/null 2>&1 </dev/null &")
    with pytest.raises(Exception, match="another wslcuda up is running"):
        play_site(host, SETTINGS)
    assert system_state(host) == before
