"""Each command that the README and the first guide show, as it stands and in its order."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from tests.lab import states
from tests.lab.host import HOME, USER
from tests.scenarios import common
from tests.scenarios.cli import VENV, fingerprint, python, system_state
from wslcuda.collection import ROOT

README = (ROOT / "README.md").read_text()
# These start the lab themselves. `demo` has its own test, and `test` is this one.
OF_THE_LAB = ("./run demo", "./run test")
SHOW_TORCH = "{}/bin/python -c 'import torch; print(torch.__version__)'"


def list_commands(page):
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", page)).splitlines()
    return [line.partition("  #")[0].strip() for line in lines if not line.startswith(OF_THE_LAB)]


class Reader:
    """Types a page's commands on a host. Each must be the page's next, and none may be left."""

    def __init__(self, host, page):
        self._host, self.remaining = host, list_commands(page)
        host.run("ln -s /src/run run")

    def type(self, command, then=""):
        """Return what the command, and a script after it in the same shell, have printed."""
        assert self.remaining.pop(0) == command
        if command.startswith(("./run up", "./run undo")) and "--dry-run" not in command:
            command += " --yes"
        return self._host.run(f"exec 2>&1; {command}\n{then}")


@pytest.mark.lab
@pytest.mark.full
def test_each_command_of_the_readme_does_what_it_says(start):
    here, there = start(states.wsl_controller), start(states.wsl)
    here.put_on_path().add("gpu1", there)
    here.write(f"{HOME}/hosts.yml", json.dumps({"all": {"hosts": {"gpu1": None}}}), USER)
    here.write(f"{HOME}/paper/requirements.txt", "torch==2.0.1+cu117\nsix\n", USER)
    reader = Reader(here, README)

    assert "source ~/.venvs/cuda-13.2/bin/activate" in reader.type("./run up")
    assert here.run(SHOW_TORCH.format(".venvs/cuda-13.2")) == "2.15.0+cu132\n"
    assert "source ~/.venvs/cuda-11.7/bin/activate" in reader.type("./run up --cuda 11.7")
    assert here.run(SHOW_TORCH.format(VENV)) == "2.0.1+cu117\n"
    assert "source ~/paper/.venv/bin/activate" in reader.type("./run up ~/paper")
    assert python(here, "import six", f"{HOME}/paper/.venv") == ""

    before = fingerprint(here)
    assert "2.0.1+cu117" in reader.type("./run doctor")
    explained = reader.type('./run doctor --explain "Torch not compiled with CUDA enabled"')
    assert "cpu-only-wheel" in explained
    assert fingerprint(here) == before
    assert re.search(r"passed +import torch +2.0.1\+cu117", reader.type("./run verify"))

    assert re.search(r"Packages +six \d", reader.type("./run pick -r ~/paper/requirements.txt"))
    reader.type("./run undo")
    assert here.attempt("test -e paper/.venv/pyvenv.cfg").returncode == 1
    reader.type("./run lock")
    lock = json.loads(here.run("cat wslcuda.lock"))
    assert lock["wheels"]["torch"]["version"] == "2.0.1+cu117"
    assert lock["toolkit"]["cuda-nvcc-11-7"] == "11.7.1-1"

    reader.type("./run up -H gpu1 --cuda 11.7")
    assert there.run(SHOW_TORCH.format(VENV)) == "2.0.1+cu117\n"
    check = "./run plan -i hosts.yml --check"
    reader.type(check)
    there.run(f"rm {VENV}/pip.conf")
    assert here.attempt(check).returncode == 4
    assert reader.remaining == []


@pytest.mark.lab
@pytest.mark.full
def test_each_command_of_getting_started_does_what_it_says(start):
    host = start(common.on_path)
    reader = Reader(host, (ROOT / "docs/getting-started.md").read_text())
    at_first, untouched = system_state(host), fingerprint(host)

    assert "RTX 4070" in reader.type("./run status")
    assert "install cuda-11-7, g++-11" in reader.type("./run plan --cuda 11.7")
    assert fingerprint(host) == untouched
    assert re.search(r"passed +nvcc version +11.7.99", reader.type("./run up --cuda 11.7"))
    shown = reader.type(
        "source ~/.venvs/cuda-11.7/bin/activate", "echo $CUDA_HOME; command -v python"
    )
    assert shown.split() == ["/usr/local/cuda-11.7", f"{VENV}/bin/python"]

    installed = fingerprint(host)
    assert "Nothing to do" in reader.type("./run up")
    assert f"remove environment {VENV}" in reader.type("./run undo --dry-run")
    assert fingerprint(host) == installed
    reader.type("./run undo")
    assert (system_state(host), host.run("ls ~/.venvs")) == (at_first, "")
    assert reader.remaining == []


@pytest.mark.lab
@pytest.mark.full
def test_the_demo_runs():
    done = subprocess.run(
        [sys.executable, "-m", "tests.lab.demo"],
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Nothing to do" in done.stdout) == (0, True), done.stderr


def test_pick_prints_what_the_readme_shows():
    [(command, shown)] = re.findall(r"(?s)```console\n\$ ./run (.*?)\n(.*?)```", README)
    argv = [sys.executable, "-m", "wslcuda", *shlex.split(command)]
    assert subprocess.check_output(argv, stderr=subprocess.STDOUT, text=True) == shown


def test_runs_help_starts_with_the_products_and_needs_no_set_up(tmp_path):
    product = subprocess.check_output([sys.executable, "-m", "wslcuda", "--help"], text=True)
    shown = subprocess.check_output([sys.executable, "-B", ROOT / "run", "--help"], text=True)
    assert shown.startswith(product), "copy `wslcuda --help` into the docstring of ./run"
    verbs = re.findall(r"(?m)^  (\w+) ", shown.removeprefix(product))
    assert verbs == ["demo", "test", "bench", "lint", "docs", "picture"]
    assert list(tmp_path.iterdir()) == []  # The home folder of this test.
