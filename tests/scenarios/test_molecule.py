import os
import re
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.lab import cache, pythons
from tests.lab.cache import CHECKOUT
from wslcuda import collection

pytestmark = pytest.mark.lab
QUICK = ("cuda_11_7",)
SCENARIOS = {path.parent.name for path in CHECKOUT.glob("molecule/*/molecule.yml")} - {"consumer"}


def molecule(scenario, project, tmp_path, **env):
    env = os.environ | env
    env |= {
        "ANSIBLE_HOME": str(tmp_path / "ansible"),
        "MOLECULE_GLOB": "molecule/*/molecule.yml",
        "NO_COLOR": "1",
    }
    base = CHECKOUT / ".config/molecule/config.yml"
    done = subprocess.run(
        ["molecule", "--base-config", base, "test", "--scenario-name", scenario],
        cwd=project,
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
    # By name: of a role that runs twice, check mode reports the same change both times.
    changed = re.findall(
        r"(?m)^TASK \[(.*)\] \*+\n(?:(?!TASK|PLAY).*\n)*?changed: \[lab\]", done.stdout
    )
    assert len(changed) == check + converge
    assert set(changed[:check]) == set(changed[check:]) != set(), "check mode must foresee them"
    assert again == verify == 0
    # Before the first play, Molecule lists Ansible's own plugins, deprecated ones too.
    assert "DEPRECATION WARNING" not in done.stdout.partition("PLAY [")[2]


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(name, marks=() if name in QUICK else pytest.mark.full)
        for name in sorted(SCENARIOS)
    ],
)
def test_scenario(scenario, tmp_path):
    collections = collection.expose(tmp_path / "collections")
    molecule(scenario, CHECKOUT, tmp_path, ANSIBLE_COLLECTIONS_PATH=str(collections))


@pytest.mark.full
def test_another_project_uses_the_built_collection_without_the_package(tmp_path):
    project, tools = tmp_path / "project", tmp_path / "tools"
    uv = [find_uv_bin(), "--system-certs", "--no-config"]
    cache.run(*uv, "venv", "--python", sys.executable, tools)
    cache.run(*uv, "pip", "install", "-p", tools, "-c", CHECKOUT / "constraints.txt", "molecule")
    assert subprocess.run([tools / "bin/python", "-Ic", "import wslcuda"], check=False).returncode

    cache.run(
        tools / "bin/ansible-galaxy",
        "collection",
        "build",
        CHECKOUT,
        "--output-path",
        project / "dist",
    )
    shutil.copytree(CHECKOUT / "molecule/consumer", project / "molecule/consumer")
    (project / "molecule/shared").symlink_to(CHECKOUT / "molecule/shared")
    pythons.folder()  # Building it takes a library that those tools lack.
    path = f"{tools}/bin:{os.defpath}:/usr/sbin"
    installed = tmp_path / "collections"
    molecule("consumer", project, tmp_path, PATH=path, ANSIBLE_COLLECTIONS_PATH=str(installed))
    shipped = {path.name for path in (installed / "ansible_collections/wslcuda/gpu").iterdir()}
    assert {"roles", "plugins", "playbooks"} <= shipped
    assert not {"wslcuda", "tests", "molecule", "scripts"} & shipped
