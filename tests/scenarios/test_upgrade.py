"""What a release has stored on a host is read, kept and undone by this one."""

import pytest

from tests.lab import cache, states
from tests.scenarios.cli import QUICKLY, VENV, system_state, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

FIRST_RELEASE, LAST_RELEASE = "9726d47", "eec0711"
# The first release cannot build the lit that torch 2.0.1 needs from PyTorch's index.
UP = f"up --cuda 11.7 --torch 1.13.1 {QUICKLY}"


def install_with(release, host, tmp_path):
    """Run `up` and `lock` of a release, which is taken from this repository's history."""
    host.write("/etc/lab-quiet", "")  # These releases fail on a package whose script prints.
    archive = tmp_path / "release.tar"
    cache.run(
        "git", "-c", "safe.directory=*", "archive", "-o", archive, release, cwd=cache.CHECKOUT
    )
    host.copy_in(archive, "/tmp/release.tar")
    host.run("mkdir release; tar -xf /tmp/release.tar -C release")
    settings = host.settings()
    del settings["addon_mirror"]  # It is younger than the first release, which refuses it.
    host.write_settings(settings)
    assert wslcuda(host, f"{UP} --yes", program="release/run")["checks"]
    wslcuda(host, f"lock {QUICKLY}", program="release/run")


@pytest.mark.parametrize("release", [FIRST_RELEASE, LAST_RELEASE])
def test_an_earlier_releases_run_is_read_and_undone(release, tmp_path):
    with states.wsl.start() as host:
        before = system_state(host)
        install_with(release, host, tmp_path)

        remembered = wslcuda(host, f"plan {QUICKLY}")
        locked = wslcuda(host, f"plan --locked {QUICKLY}")
        assert remembered["stack"]["venv"] == VENV
        assert remembered["stack"]["packages"] == locked["stack"]["packages"]
        actions = {step["action"] for step in remembered["steps"] + locked["steps"]}
        assert actions <= {"write", "link", "check"}  # The environment's own files are newer.

        assert wslcuda(host, "undo --yes")["changed"]
        assert system_state(host) == before
        assert host.attempt(f"ls {VENV}/lib/*/site-packages/torch").returncode
        # The first release noted nothing that proves the bare environment its own.
        assert host.attempt(f"test -e {VENV}").returncode == (release == LAST_RELEASE)
