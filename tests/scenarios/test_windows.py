"""A CPU torch on a real Windows Python under Wine."""

import pytest

from tests.lab import states, wine
from tests.lab.states import state
from tests.recipes import recipe
from tests.scenarios import cli
from tests.scenarios.cli import items, results, roles

pytestmark = [pytest.mark.lab, pytest.mark.slow]


@state(states.Image(*wine.PACKAGES))
def with_cpu_torch(host):
    host.prepare_system()
    host.add_driver(wsl=False, gpu=None)
    wine.set_up(host)
    wine.make_environment(host, "paper", "torch==2.0.1", "six")
    python(host, "import torch")  # Once, for the bytecode.
    wine.shut_down(host)


@pytest.fixture
def host(start):
    return wine.boot(start(with_cpu_torch))


def program(host):
    mirror = f"WSLCUDA_TORCH_MIRROR={host.url}/torch/windows/whl"
    return f"cd {wine.DRIVE}; {mirror} WSLCUDA_NO_GPU_CHECK=1 wslcuda"


def wslcuda(host, words, status=0):
    return cli.wslcuda(host, words, status, program=program(host))


def python(host, code):
    return host.attempt(f"win {wine.DRIVE}/paper/Scripts/python.exe -c '{code}'")


def test_the_package_works_without_ansible(host):
    assert "No module named" in host.attempt("win python -c 'import ansible'").stderr
    report = wslcuda(host, "status --venv paper")
    assert (report["system"], report["gpus"][0]["capability"]) == ("Windows 10", "8.9")
    assert report["environments"] == [
        {"path": "C:/paper", "python": "3.11", "packages": {"torch": "2.0.1"}, "cuda": None}
    ]
    assert "torch==2.0.1+cu118" in host.run(program(host) + " pick --cuda 11.8 --torch 2.0.1")


def test_doctor_and_verify_name_the_cpu_build(host):
    assert (
        "Torch not compiled with CUDA" in python(host, "import torch; torch.ones(1).cuda()").stderr
    )
    [finding] = wslcuda(host, recipe("Why Windows' torch has no CUDA"), 1)["findings"]
    assert finding["code"] == "cpu-only-wheel"
    assert finding["fix"].startswith("wslcuda up --cuda 11.8 --torch 2.0.1 --venv C:/paper")
    checks = results(wslcuda(host, "verify --venv paper", 1))
    assert (checks["import torch"], checks["CUDA build"]) == ("passed", "failed")


@state(with_cpu_torch)
def with_cuda_torch(host):
    wine.boot(host)
    return cli.settled(host, recipe("Replace it with a CUDA build"), program=program(host))


def test_up_replaces_the_wheel(start):
    host, report = wine.boot(start(with_cuda_torch)), with_cuda_torch.result
    assert roles(report) == ["torch", "verify"]
    assert "torch 2.0.1 -> 2.0.1+cu118" in items(report, "install")
    assert results(report)["CUDA build"] == "passed"
    assert wslcuda(host, "doctor --venv paper")["findings"] == wslcuda(host, "up")["steps"] == []
    assert host.attempt(
        f"win {wine.DRIVE}/paper/Scripts/python.exe -m pip install torch==2.1.0"
    ).returncode
    assert "$env:VIRTUAL_ENV = 'C:/paper'" in host.run(program(host) + " env --shell powershell")


def test_undo_brings_the_real_wheel_back_and_doctors_fix_works_as_printed(start):
    host = wine.boot(start(with_cuda_torch))
    wslcuda(host, "undo --yes")
    assert python(host, "import six, torch; print(torch.__version__)").stdout.strip() == "2.0.1+cpu"
    [finding] = wslcuda(host, "doctor --venv paper", 1)["findings"]
    cli.settled(host, finding["fix"].removeprefix("wslcuda "), program=program(host))


def test_a_new_environment_and_what_needs_apt(host):
    report = cli.settled(
        host, r"up --cuda 11.8 --torch 2.0.1 --venv 'C:\new ö\env'", program=program(host)
    )
    assert report["stack"]["venv"] == "C:/new ö/env"
    assert "--wsl" in wslcuda(host, "up --yes --cudnn", 3)["error"]["hint"]


def test_reaching_another_host_gets_as_far_as_ssh(host):
    assert "no ssh" in wslcuda(host, "status -H gpu1", 1)["error"]["message"]
