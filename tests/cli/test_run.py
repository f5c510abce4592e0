"""`run` in a real environment, and which environment each verb takes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest
from wslcuda.target.envs import venv_files

import wslcuda
from wslcuda import nearest
from wslcuda.api import projects

ROOT = Path(__file__).parents[2]
RUN = [sys.executable, "-m", "wslcuda", "run"]
LACKS_CV2 = "import cv2"


def set_up(folder, is_recorded=True):
    """Make what `up` leaves in a project, less torch."""
    venv, python = folder / ".venv", "{}.{}".format(*sys.version_info)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    toolchain = {"cuda_home": "/toolkit", "compilers": {}, "python_headers": None}
    wanted = {"path": str(venv), "packages": {}, "extras": [], "arch_list": ["8.6"]}
    texts = venv_files.render_owned_files(wanted | {"toolchain": toolchain}, python)
    for name, text in (texts | {"wslcuda/resolution.json": "{}"}).items():
        (venv / name).parent.mkdir(parents=True, exist_ok=True)
        (venv / name).write_text(text)
    (folder / "requirements.txt").write_text("six\nidna\n")
    path = Path.home() / ".local/state/wslcuda/record.json"
    record = json.loads(path.read_text()) if path.exists() else {"format": 1, "environments": {}}
    if is_recorded:
        files = nearest.hash_files([str(folder / "requirements.txt")])
        record["environments"][str(venv)] = {"project": str(folder), "files": files}
        record["venv"] = str(venv)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record))
    return folder


@pytest.fixture(autouse=True)
def paper(tmp_path, monkeypatch, no_own_settings):
    folder = set_up(tmp_path / "my paper")
    (folder / "deep/er").mkdir(parents=True)
    monkeypatch.chdir(folder / "deep/er")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("WSLCUDA_OFFLINE", "1")
    return folder


def run(*words, **how):
    return subprocess.run([*RUN, *words], capture_output=True, text=True, check=False, **how)


def test_it_passes_on_the_words_the_input_and_the_status_in_the_nearest_project(paper, tmp_path):
    set_up(tmp_path / "later")
    words = ["--help", "--", "a b", "https://me:secret@host/", "--json"]
    code = (
        "import os, sys; print(sys.prefix, os.environ['CUDA_HOME'], sys.argv[1:], input()); exit(7)"
    )
    done = run("python", "-c", code, *words, input="typed")
    said = f"{paper}/.venv /toolkit {words} typed\n"
    assert (done.returncode, done.stdout, done.stderr) == (7, said, "")


@pytest.mark.parametrize(
    "named", [["../../../later"], ["../../../later", "--"], ["--venv", "~/later/.venv"]]
)
def test_another_project_can_be_named(tmp_path, named):
    other = set_up(tmp_path / "later")
    assert run(*named, "printenv", "VIRTUAL_ENV").stdout == f"{other}/.venv\n"


def test_the_last_environment_serves_only_outside_a_project(paper, tmp_path):
    (tmp_path / "clone/.git").mkdir(parents=True)
    assert run("printenv", "VIRTUAL_ENV", cwd=tmp_path).stdout == f"{paper}/.venv\n"
    refused = run("true", cwd=tmp_path / "clone")
    assert (refused.returncode, "wslcuda up ." in refused.stderr) == (125, True)


def test_a_command_that_is_not_there():
    assert run("nosuchcommand").returncode == 127


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_reaches_the_command_and_ends_run_as_it_ends_that(number):
    words = [*RUN, "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(20) == -number


def test_output_keeps_its_order_and_a_program_left_behind_can_still_write(tmp_path):
    script = "echo 1; echo 2 >&2; echo 3; (sleep 1; echo 4 >&2) &"
    done = subprocess.run(
        [*RUN, "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=True
    )
    assert done.stdout.split() == [b"1", b"2", b"3", b"4"]


@pytest.mark.parametrize(
    "code", [LACKS_CV2, f"import sys\ntry: {LACKS_CV2}\nexcept ImportError: sys.exit(1)"]
)
def test_a_terminal_is_the_commands_own_and_a_fault_is_still_explained(code):
    shown = "import os; print('terminals', len({os.ttyname(n) for n in (0, 1, 2)}))\n"
    said, status = pexpect.run(
        subprocess.list2cmdline([*RUN, "python", "-c", shown + code]), withexitstatus=True
    )
    assert (status, b"terminals 1" in said, b"--with opencv-python" in said) == (1, True, True)


def test_ctrl_c_reaches_the_command_once():
    code = "import signal, time; signal.signal(2, lambda *_: print('got'))"
    code += "; print('ready'); time.sleep(1)"
    child = pexpect.spawn(RUN[0], [*RUN[1:], "python", "-c", code])
    child.expect("ready")
    child.sendintr()
    assert child.read().count(b"got") == 1


def test_a_fault_of_the_environment_is_named_and_the_users_own_is_not(paper):
    done = run("python", "-c", LACKS_CV2)
    assert f"wslcuda up '{paper}' --with opencv-python\n" in done.stderr
    survived = (
        f"import traceback\ntry: {LACKS_CV2}\nexcept ImportError: traceback.print_exc()\n1 / 0"
    )
    assert run("python", "-c", survived).stderr.endswith("division by zero\n")
    ran = wslcuda.run(["python", "-c", LACKS_CV2])
    assert (ran.exit_status, ran.findings[0].code) == (1, "module-missing")


@pytest.mark.parametrize(
    ("text", "is_said"), [("idna  # A note.\r\n\r\nsix", False), ("six", True)]
)
def test_it_says_when_the_files_ask_for_something_else(paper, text, is_said):
    (paper / "requirements.txt").write_text(text)
    assert ("requirements.txt changed" in run("true").stderr) == is_said


def test_each_verb_takes_the_nearest_project_unless_another_place_is_named(paper, tmp_path):
    set_up(tmp_path / "later")
    assert projects.add_path({}, None) == {"path": str(paper)}
    assert projects.add_environment({}, None, True)["venv"] == f"{paper}/.venv"
    for named in ({"venv": "x"}, {"host": ("a",)}, {"conda": "x"}, {"torch": "none"}):
        assert projects.add_path(named, None) == named
    os.chdir(tmp_path)
    assert projects.add_path({}, None) == {}


def test_doctor_does_not_run_an_environment_that_came_with_a_clone(tmp_path):
    os.chdir(set_up(tmp_path / "clone", is_recorded=False))
    with pytest.raises(wslcuda.UsageError, match="is not run"):
        wslcuda.doctor()
