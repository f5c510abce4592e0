import os
import re
import subprocess

import pytest

from tests.lab.cache import CHECKOUT
from wslcuda import collection

pytestmark = pytest.mark.lab
QUICK = ("cuda_11_7", "dirty_host")
SCENARIOS = sorted(path.parent.name for path in CHECKOUT.glob("molecule/*/molecule.yml"))


@pytest.mark.parametrize(
    "scenario",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.full) for name in SCENARIOS],
)
def test_scenario(scenario, tmp_path):
    env = os.environ | {
        "ANSIBLE_COLLECTIONS_PATH": str(collection.expose(tmp_path / "collections")),
        "ANSIBLE_HOME": str(tmp_path / "ansible"),
        "MOLECULE_GLOB": "molecule/*/molecule.yml",
        "NO_COLOR": "1",
    }
    argv = [
        "molecule",
        "--base-config",
        ".config/molecule/config.yml",
        "test",
        "--scenario-name",
        scenario,
    ]
    done = subprocess.run(
        argv,
        cwd=CHECKOUT,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    (tmp_path / "molecule.log").write_text(done.stdout)
    assert done.returncode == 0, done.stdout[-6000:]
    check, converge, again, verify = map(
        int, re.findall(r"(?m)^lab +: ok=\d+ +changed=(\d+)", done.stdout)
    )
    assert check == converge > 0, "check mode must foresee each task that changes"
    assert again == verify == 0
    assert "DEPRECATION WARNING" not in done.stdout
