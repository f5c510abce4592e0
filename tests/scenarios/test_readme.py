"""Each command that the README and the first guide show, as it stands and in its order."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.lab.host import HOME, USER
from tests.recipes import Reader
from tests.scenarios import common
from tests.scenarios.cli import VENV, fingerprint, python, system_state
from wslcuda.collection import ROOT

SHOW_TORCH = "{}/bin/python -c 'import torch; print(torch.__version__)'"


@pytest.mark.lab
@pytest.mark.full
def test_each_command_of_the_readme_does_what_it_says(start):
    host = start(common.on_path)
    host.run("ln -s /src/run run")
    host.write(f"{HOME}/paper/requirements.txt", "torch==2.0.1+cu117\nsix\n", USER)
    reader = Reader(host, "README.md")

    assert "source ~/paper/.venv/bin/activate" in reader.type("wslcuda up ~/paper")
    assert python(host, "import six", f"{HOME}/paper/.venv") == ""
    assert "source ~/.venvs/cuda-11.7/bin/activate" in reader.type("wslcuda up --cuda 11.7")
    assert host.run(SHOW_TORCH.format(VENV)) == "2.0.1+cu117\n"
    assert "Nothing to do" in reader.type("./run up")
    assert reader.remaining == ["./run test"]


@pytest.mark.lab
@pytest.mark.full
def test_each_command_of_getting_started_does_what_it_says(start):
    host = start(common.on_path)
    host.write(f"{HOME}/clone/README.md", "```\n$ python makemore.py -i names.txt\n```\n", USER)
    host.write(f"{HOME}/clone/makemore.py", "import sys, six, torch\nprint(sys.argv[-1])\n", USER)
    reader, at_first = Reader(host, "docs/getting-started.md", "clone"), system_state(host)

    assert "Inferred six" in reader.type("wslcuda up .")
    train = "wslcuda run python makemore.py -i names.txt -o names --max-steps 30 2>&1 | tail -n 3"
    assert reader.type(train) == "30\n"
    installed = fingerprint(host)
    assert "Nothing to do" in reader.type("wslcuda up .")
    assert fingerprint(host) == installed
    reader.type("wslcuda undo")
    assert system_state(host) == at_first
    assert (host.run("ls -A clone").split(), reader.remaining) == (["README.md", "makemore.py"], [])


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


def test_pick_prints_what_its_guide_shows():
    page = (ROOT / "docs/guides/choosing-torch.md").read_text()
    [(command, shown)] = re.findall(r"(?s)```console\n\$ wslcuda (.*?)\n(.*?)```", page)
    argv = [sys.executable, "-m", "wslcuda", *shlex.split(command)]
    printed = subprocess.check_output(argv, stderr=subprocess.STDOUT, text=True)
    assert printed.split() == shown.split()


def test_runs_help_starts_with_the_products_and_needs_no_set_up(tmp_path):
    product = subprocess.check_output([sys.executable, "-m", "wslcuda", "--help"], text=True)
    shown = subprocess.check_output([sys.executable, "-B", ROOT / "run", "--help"], text=True)
    assert shown.startswith(product), "copy `wslcuda --help` into the docstring of ./run"
    verbs = re.findall(r"(?m)^  (\w+) ", shown.removeprefix(product))
    assert verbs == ["demo", "test", "bench", "lint", "docs", "samples"]
    assert list(tmp_path.iterdir()) == []  # The home folder of this test.
