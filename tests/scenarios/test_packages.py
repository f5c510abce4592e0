"""Requirements, wheels, uv projects, pip, libtorch and --wsl."""

import json

import pytest

from tests.lab import faults
from tests.lab.host import H100, HOME, USER
from tests.lab.states import state
from tests.recipes import recipe
from tests.scenarios import common
from tests.scenarios.cli import (
    VENV,
    files_in,
    items,
    play_site,
    python,
    refused,
    results,
    roles,
    settled,
    wslcuda,
)

pytestmark = [pytest.mark.lab, pytest.mark.full]

WHEEL = "torch-1.13.1+cu117-cp310-cp310-linux_x86_64.whl"
PASTED = WHEEL.replace("-", "\u2011")
REQUIREMENTS = """\
--extra-index-url https://download.pytorch.org/whl/cu117
torch==1.13.1+cu117  # As in the paper.
torchvision==0.14.1+cu117
six==1.16.0
pywin32; sys_platform == "win32"
"""


@state(common.on_path)
def paper(host):
    host.write(f"{HOME}/requirements.txt", REQUIREMENTS, USER)
    return settled(host, recipe("A paper's requirements"))


@pytest.fixture
def host(start):
    return start(paper)


def versions(host, *names, venv=VENV):
    code = f"import importlib.metadata as m; print(*map(m.version, {names}))"
    return python(host, code, venv).split()


def test_a_papers_requirements_are_enough(host):
    report = paper.result
    assert (report["stack"]["cuda"], report["stack"]["python"]) == ("11.7", "3.10")
    assert versions(host, "torch", "six") == ["1.13.1+cu117", "1.16.0"]
    assert wslcuda(host, "up")["steps"] == []
    host.run(f"{VENV}/bin/pip install -q six==1.15.0")
    assert items(settled(host, "up -r requirements.txt"), "add") == ["six==1.16.0"]


def test_further_packages_leave_torch_alone(host):
    for spec in ("numpy>=2", "six==99"):
        refused(host, f"up --yes --with '{spec}'", "no-solution")
    settled(host, recipe("Further packages"))
    assert versions(host, "torch", "pillow") == ["1.13.1+cu117", "9.1.1"]
    assert versions(host, "transformers")


def test_a_package_that_needs_another_torch_than_the_pinned_one_is_refused(host):
    error = refused(host, "up --yes --with six==1.15.0 --with torchtext==0.15.2", "no-solution")
    assert "--with: torchtext==0.15.2" in error["evidence"]
    assert "--torch 2.0.1" in error["hint"]


def test_a_package_that_fails_to_build_changes_nothing(host):
    host.write(f"{HOME}/broken/setup.py", "raise SystemExit('no')\n", USER)
    before = files_in(host, VENV)
    wslcuda(host, "up --yes --with six==1.15.0 --with ./broken", 1)
    assert files_in(host, VENV) == before


@state(paper)
def upgraded_without_torchaudio(host):
    return settled(host, recipe("Leave out torchaudio")), settled(host, "up --torch 2.0.1")


def test_a_companion_that_is_left_out_stays_out():
    removal, upgrade = upgraded_without_torchaudio.result
    assert items(removal, "remove") == ["torchaudio 0.13.1+cu117"]
    assert list(upgrade["stack"]["packages"]) == ["torch", "torchvision"]


def test_a_wheel_is_checked_first(start):
    host = start(upgraded_without_torchaudio)
    other = WHEEL.replace("linux_x86_64", "win_amd64")
    host.run(f"cp /lab/torch/whl/cu117/{WHEEL} .; cp {WHEEL} {other}")
    refused(host, f"up --yes --wheel {other}", "wheel-for-other-platform")
    refused(host, f"up --yes --wheel {WHEEL} --python 3.11", "no-wheel-for-python")
    host.write("/etc/lab-gpus", H100 + "\n")
    refused(host, f"up --yes --wheel {WHEEL}", "gpu-too-new-for-wheel")


@state(upgraded_without_torchaudio)
def from_a_wheel(host):
    host.run(f"cp /lab/torch/whl/cu117/{WHEEL} .")
    return settled(host, recipe("A wheel that you have"))


def test_a_wheel_is_installed(start):
    host, report = start(from_a_wheel), from_a_wheel.result
    assert "torch 2.0.1+cu117 -> 1.13.1+cu117" in items(report, "install")
    assert WHEEL in host.run(f"cat {VENV}/lib/*/site-packages/torch-*/direct_url.json").replace(
        "%2B", "+"
    )
    assert wslcuda(host, "up")["steps"] == []


@state(from_a_wheel)
def from_pasted_names(host):
    """Return the reports of two environments, ~/0 and ~/1."""
    host.run(f"mv {WHEEL} {PASTED}")
    words = "up --no-system --packages torch --torch-mirror file:///nowhere"
    sources = [PASTED, f"{host.url}/torch/whl/cu117/{WHEEL.replace('+', '%2B')}"]
    return [
        settled(host, f"{words} --venv ~/{number} --wheel {source}")
        for number, source in enumerate(sources)
    ]


def test_a_name_with_non_breaking_hyphens_and_a_url_are_understood(start):
    assert wslcuda(start(from_a_wheel), f"up --wheel {PASTED}")["steps"] == []
    assert [results(report)["import torch"] for report in from_pasted_names.result] == [
        "passed"
    ] * 2


def test_pip_does_what_uv_does(start):
    host = start(from_pasted_names)
    words = "up --no-system --cuda 11.7 --installer pip --with six"
    settled(host, f"{words} --venv ~/0 --torch 2.0.1 --packages torch,torchvision")
    assert versions(host, "torch", "torchvision", venv=f"{HOME}/0") == [
        "2.0.1+cu117",
        "0.15.2+cu117",
    ]
    wslcuda(host, "undo --yes")
    assert versions(host, "torch", venv=f"{HOME}/0") == ["1.13.1+cu117"]


def test_pip_makes_an_environment_where_python_has_no_ensurepip(start):
    host = start(common.installed_on_path)
    assert host.attempt("/usr/bin/python3 -c 'import ensurepip'").returncode
    settled(host, "up --no-system --cuda 11.7 --python 3.11 --installer pip --venv ~/bare")
    assert "torch==2.0.1+cu117" in host.run("bare/bin/pip freeze")


@state(common.installed_on_path)
def with_a_lock(host):
    wslcuda(host, "lock --cuda 11.7 --venv ~/locked --no-system --with six==1.15.0")


def test_a_lock_holds_the_further_packages(start):
    host = start(with_a_lock)
    settled(host, "up --locked --venv ~/locked")
    assert versions(host, "six", venv=f"{HOME}/locked") == ["1.15.0"]


def test_pip_installs_a_lock_and_holds_each_wheel_to_its_hash(start):
    host = start(with_a_lock)
    words = "up --locked --installer pip --venv ~/by-pip"
    with faults.serving(host, "tamper", "torchaudio-.*whl"):
        assert wslcuda(host, words + " --yes", 1)["error"]["code"] == "wrong-hash"
    settled(host, words)
    assert versions(host, "six", "torch", venv=f"{HOME}/by-pip") == ["1.15.0", "2.0.1+cu117"]


def test_a_uv_project_gets_its_toolkit_and_the_lines_that_uv_then_follows(host):
    uv, inside = (
        "SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt ~/.cache/wslcuda/uv-*/uv",
        "cd project; ",
    )
    picked = host.run("wslcuda pick --cuda 11.6 --python 3.10 --format pyproject")
    host.write(f"{HOME}/project/pyproject.toml", picked, USER)
    host.run(f"{inside}{uv} lock -q")
    report = settled(host, recipe("In a uv project"), program=inside + "wslcuda")
    assert (report["stack"]["cuda"], report["stack"]["venv"]) == ("11.6", None)
    assert roles(report) == ["cuda_toolkit", "verify"]
    assert (report["pyproject"], report["sync_command"]) == (None, "uv sync")
    assert "wslcuda up ." in host.run(inside + "wslcuda up")
    report = wslcuda(host, "plan --torch 1.13.1 --cuda 11.6", program=inside + "wslcuda")
    assert '"torch==1.13.1+cu116"' in report["pyproject"]
    host.write(
        f"{HOME}/project/pyproject.toml",
        picked.partition("dependencies")[0] + report["pyproject"],
        USER,
    )
    assert (
        host.run(f"{inside}{uv} run python -c 'import torch; print(torch.__version__)'")
        == "1.13.1+cu116\n"
    )


@state(common.installed_on_path)
def with_libtorch(host):
    return settled(host, recipe("libtorch"))


@state(with_libtorch)
def with_an_older_libtorch(host):
    host.run("touch libtorch/mine")
    settled(host, "up --cuda 11.7 --torch 1.13.1 --libtorch ~/libtorch")


def test_libtorch_needs_a_free_folder_and_a_zip(start):
    host = start(common.installed_on_path)
    host.run("mkdir project; touch project/pyproject.toml")
    refused(host, "up --yes --cuda 11.7 --libtorch ~/project", "bad-environment")
    refused(host, "up --yes --cuda 11.7 --torch 2.0.0 --libtorch ~/libtorch", "no-such-file")


def test_libtorch_is_unpacked(start):
    host, report = start(with_libtorch), with_libtorch.result
    assert (report["stack"]["libtorch"], report["stack"]["venv"]) == (f"{HOME}/libtorch", None)
    assert f"-DCMAKE_PREFIX_PATH={HOME}/libtorch" in host.run("wslcuda " + recipe("libtorch"))


def test_libtorch_is_replaced_whole(start):
    host = start(with_an_older_libtorch)
    assert host.run("cat libtorch/build-version; ls libtorch.before-*/mine").startswith(
        "1.13.1+cu117"
    )
    assert wslcuda(host, "up --libtorch ~/libtorch")["steps"] == []


def test_the_playbook_keeps_a_libtorch_that_is_present_as_up_does(start):
    host = start(with_an_older_libtorch)
    host.run("rm -r ~/.local/state/wslcuda")  # The playbook has no record of earlier runs either.
    assert wslcuda(host, "plan --cuda 11.7 --libtorch ~/libtorch --no-verify")["steps"] == []
    assert "changed=0" in play_site(host, {"cuda": "11.7", "libtorch": "~/libtorch"})
    assert host.run("cat libtorch/build-version") == "1.13.1+cu117\n"


def test_undo_brings_the_earlier_libtorch_back_and_leaves_one_that_was_changed(start):
    host = start(with_an_older_libtorch)
    assert items(wslcuda(host, "undo --yes"), "restore folder") == [f"{HOME}/libtorch"]
    assert host.run("cat libtorch/build-version; ls -d libtorch*").split() == [
        "2.0.1+cu117",
        "libtorch",
    ]
    assert "has been changed since" in wslcuda(host, "undo --yes")["warnings"][0]
    assert host.run("ls libtorch/mine") == "libtorch/mine\n"


def test_a_nightly_libtorch_stays_until_upgrade(start):
    host = start(common.installed_on_path)
    words = "up --no-system --cuda 13.2 --nightly --libtorch ~/nightly"
    settled(host, words)
    assert roles(wslcuda(host, words + " --upgrade --dry-run"))[0] == "libtorch"


def test_wsl_runs_the_whole_job_inside_the_distro(host):
    host.root("""
        useradd --create-home inner; echo 'inner ALL=(ALL) NOPASSWD: ALL' >> /etc/sudoers.d/lab
        install -m 755 /src/tests/lab/stand_ins/wsl.exe /usr/local/bin; chmod 755 /home/dev
    """)
    host.write(
        "/usr/local/bin/wslpath",
        "#!/bin/sh\nprintf '%s\\n' \"$2\" | tr '\\\\' / | sed s,^C:,/home/dev,\n",
    )
    host.root("chmod 755 /usr/local/bin/wslpath")
    settings = json.loads(host.run("cat ~/.config/wslcuda/wslcuda.yml"))
    program = " ".join(f"WSLCUDA_{k.upper()}={v}" for k, v in settings.items()) + " wslcuda"
    for name, code in (("Debian", "no-such-distro"), ("legacy", "wsl1")):
        done = host.attempt(f"wslcuda up --wsl {name} --json")
        assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (3, code)
    report = settled(host, recipe("Set up WSL from Windows"), program=program)
    assert report["stack"]["venv"] == "/home/inner/.venvs/cuda-11.7"
    planned = wslcuda(
        host,
        r"plan --wsl ubuntu -r 'C:\requirements.txt' --venv '~/new' --check",
        4,
        program=program,
    )
    assert planned["stack"]["packages"]["torch"] == "1.13.1+cu117"
    assert (
        "Try: wslcuda up --wsl Ubuntu --cuda"
        in host.attempt(f"{program} up --wsl Ubuntu --cuda 11.7 --nightly").stderr
    )
