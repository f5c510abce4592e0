"""What sets real WSL apart: its libcuda, its disk, its imports and its repository."""

import json

import pytest

from tests.lab import faults, states
from tests.lab.host import HOME
from tests.scenarios.cli import QUICKLY, VENV, items, refused, results, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

LINK = "lib/python3.11/site-packages/torch/lib/libcuda.so"
LOADS = "python3 -c 'import ctypes; ctypes.CDLL(\"libcuda.so\")'"
POWERSHELL = "/mnt/c/Windows/System32/WindowsPowerShell/v1.0/powershell.exe"


@pytest.fixture
def host(start):
    return start(states.wsl)


def test_libcuda_so_without_root_with_root_and_after_undo(host):
    alone = "up --cuda 11.7 --no-system --no-gpu-check"
    assert results(settled(host, alone))["cuDNN loads"] == "passed"
    assert host.attempt(LOADS).returncode == 1

    # As an earlier release left it.
    host.run(f"""
        cd {VENV}; rm {LINK}; sed -i /libcuda.so/d lib/*/site-packages/torch-*/RECORD
        echo build-constraint = file://{VENV}/wslcuda/constraints.txt >> pip.conf
        echo export UV_CONSTRAINT=file://{VENV}/wslcuda/constraints.txt >> wslcuda/activate.sh
    """)
    report = wslcuda(host, f"verify --venv {VENV} --no-gpu-check", 1)
    assert [check["name"] for check in report["checks"] if check["result"] == "failed"] == [
        "cuDNN loads"
    ]
    assert report["findings"][0]["code"] == "wsl-libcuda-so-not-found"
    report = settled(host, alone)
    assert (items(report, "link"), items(report, "install")) == ([LINK], [])
    assert items(report, "write") == ["wslcuda/activate.sh", "pip.conf"]
    host.run(f"{VENV}/bin/pip install -q --no-build-isolation six")

    settled(host, f"up --cuda 11.7 {QUICKLY}")
    host.run(LOADS)
    wslcuda(host, "undo --yes")
    assert host.attempt(LOADS).returncode == 1
    assert "libcuda.so " not in host.root("ls /usr/local/lib; ldconfig -p")


def test_the_windows_drive_counts_and_not_the_virtual_disk(host):
    words = f"--cuda 11.7 {QUICKLY}"
    with faults.small_disk(host, "/mnt/c", "1m"):
        assert "drive C: has" in " ".join(wslcuda(host, f"plan {words}")["warnings"])
        distros = json.dumps({"Distros": [{"DistributionName": "Lab", "BasePath": "C:/wsl"}]})
        host.write(POWERSHELL, f"#!/bin/sh\n[ $(id -u) != 0 ] && echo '{distros}'\n")
        host.root(f"chmod 777 {POWERSHELL}")
        for caller in ("env", "sudo"):
            program = f"{caller} WSL_DISTRO_NAME=Lab /src/run"
            host.run(program + " --version")
            error = refused(host, f"up --yes {words}", "no-space", program=program)
            assert "Windows drive" in error["message"]


def test_an_imported_distro_is_wsl_and_a_container_in_it_is_not(host):
    host.root("touch /.dockerenv")
    assert wslcuda(host, "status")["system"].endswith("on WSL2")
    host.root("rmdir /run/WSL")
    assert wslcuda(host, "status")["system"].endswith("in a container")


def test_a_series_that_wsl_ubuntu_lacks_is_borrowed_without_its_driver(host):
    host.pretend_to_be("ubuntu", "22.04")
    report = settled(host, f"up --cuda 12.6 --torch none {QUICKLY}")
    assert items(report, "add source")[0].endswith("/ubuntu2204/x86_64/")
    assert "The wsl-ubuntu repository has no CUDA 12.6" in " ".join(report["warnings"])
    assert results(report)["nvcc compiles"] == "passed"
    assert host.attempt("apt-get -s install cuda-drivers").returncode == 100
    settled(host, f"up --cuda 11.7 --torch none {QUICKLY}")
    assert "cuda_repo" not in str(
        wslcuda(host, f"plan --cuda 12.6 --torch none {QUICKLY}")["steps"]
    )
    refused(host, f"up --yes --cuda 12.2 --torch none {QUICKLY}", "no-such-cuda-toolkit")
    assert host.run(f"ls -A {HOME}/.venvs 2>/dev/null || true") == ""


def test_doctor_reads_the_windows_side_in_one_call_and_changes_nothing_there(host):
    said = json.dumps({"Distros": [], "Profile": "C:\\Users\\me", "Memory": 1 << 42})
    host.write(POWERSHELL, f"#!/bin/sh\necho >> /tmp/calls; cat <<'END'\n{said}\nEND\n")
    host.write("/mnt/c/Users/me/.wslconfig", "[wsl2]\r\nmemory=2TB\r\n")
    host.root(f"chmod 755 {POWERSHELL}; chmod -R a+rX /mnt/c")
    findings = wslcuda(host, "doctor --no-gpu-check")["findings"]
    [finding] = [each for each in findings if each["code"] == "wslconfig-not-in-effect"]
    assert "changed after WSL started" in finding["evidence"]
    assert host.run("cat /tmp/calls") == "\n"
