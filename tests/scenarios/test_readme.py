"""Each command that the README shows, as it stands and in its order."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from tests.lab.controller import Controller
from tests.lab.host import HOME, USER, Host
from wslcuda.collection import ROOT

README = (ROOT / "README.md").read_text()
# These start the lab themselves. `demo` has its own test, and `test` is this one.
OF_THE_LAB = ("./run demo", "./run test")


@pytest.mark.lab
@pytest.mark.full
def test_the_commands_run():
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", README)).splitlines()
    commands = [
        line.partition("  #")[0].strip() for line in lines if not line.startswith(OF_THE_LAB)
    ]
    assert len(commands) > 8
    with Controller.start() as here, Host.start() as there:
        here.prepare().put_on_path().add("gpu1", there)
        here.write(f"{HOME}/hosts.yml", json.dumps({"all": {"hosts": {"gpu1": None}}}), USER)
        here.write(f"{HOME}/requirements.txt", "torch==2.0.1+cu117\nsix\n", USER)
        here.run("ln -s /src/run run")
        for command in commands:
            here.run(command + " --yes" * command.startswith(("./run up", "./run undo")))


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
