"""An environment is only left alone while it is whole."""

import pytest

from tests.scenarios import builds, common
from tests.scenarios.cli import VENV, items, python, settled, wslcuda

pytestmark = pytest.mark.lab

SITE = f"{VENV}/lib/python3.11/site-packages"


@pytest.mark.parametrize(
    "damage",
    [
        "rm torch/version.py",
        pytest.param("rm -r numpy/fft numpy-*.dist-info/METADATA", marks=pytest.mark.full),
        pytest.param("echo 'raise OSError' >> torch/version.py", marks=pytest.mark.full),
        pytest.param("cp --remove-destination /bin/true numpy/fft/*.so", marks=pytest.mark.full),
        pytest.param(
            ": > numpy/version.py; touch -d 2001-01-01 numpy/*.py", marks=pytest.mark.full
        ),
    ],
)
def test_a_missing_or_replaced_file_is_mended(start, damage):
    host = start(common.installed)
    host.run(f"cd {SITE}; {damage}")
    wslcuda(host, "plan --check --no-gpu-check --no-build-deps", 4)
    settled(host, "up --no-gpu-check --no-build-deps")
    assert python(host, "import numpy.fft, torch.version as v; print(v.cuda)") == "11.7"


@pytest.mark.full
def test_a_patch_that_works_stays_and_one_that_does_not_is_saved(start):
    host = start(common.installed_on_path)
    host.run(f"echo 'mine = 1' >> {SITE}/torch/version.py")
    assert items(settled(host, "up"), "repair") == []
    assert python(host, "import torch.version as v; print(v.mine)") == "1"
    host.run(f"echo 'mine = (' >> {SITE}/torch/version.py")
    settled(host, "up")
    assert host.run(f"grep -rh '^mine' {VENV}/wslcuda/saved") == "mine = 1\nmine = (\n"


@pytest.mark.full
@pytest.mark.parametrize(
    "script",
    [
        "PIP_CONSTRAINT=/dev/null pip install --no-deps torch==2.2.2",
        "echo 'uv pip install --no-deps torch==2.2.2' > install.sh; bash install.sh",
    ],
)
def test_neither_a_variable_nor_a_script_swaps_torch(start, script):
    host = start(common.installed)
    done = host.attempt(f"{builds.WITH_UV}; . {VENV}/bin/activate; {script}")
    assert (done.returncode, "2.0.1" in done.stdout + done.stderr) == (1, True)
