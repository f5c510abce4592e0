"""Toolkits side by side, `use`, `env`, cuDNN and CUDA 10."""

import shlex

import pytest

from tests.lab import conda, cuda_repository
from tests.lab.cuda_packages import Package
from tests.lab.host import GTX_1060, HOME
from tests.lab.states import state
from tests.recipes import recipe
from tests.scenarios import common
from tests.scenarios.cli import (
    VENV,
    items,
    play_site,
    python,
    refused,
    results,
    role_alone,
    roles,
    settled,
    system_state,
    wslcuda,
)

pytestmark = [pytest.mark.lab, pytest.mark.full]


@pytest.fixture
def host(start):
    return start(common.installed_on_path)


def default(host):
    return host.run("readlink -f /usr/local/cuda").strip()


def version(host, package):
    return host.run(f"dpkg-query -W -f '${{Version}}' {package}")


def details(report):
    return {check["name"]: check["detail"] for check in report["checks"]}


def test_a_further_toolkit_that_cannot_drive_the_gpu_is_refused(start):
    host = start(common.on_path)
    error = refused(host, "up --yes --cuda 11.7 --cuda 10.2", "nvcc-too-old-for-gpu")
    assert error["hint"].endswith("wslcuda up --cuda 11.7")


@state(common.on_path)
def side_by_side(host):
    return settled(host, recipe("Two toolkits side by side"))


def test_two_toolkits_install_and_the_first_is_torchs(start):
    host, report = start(side_by_side), side_by_side.result
    assert (report["stack"]["variant"], report["stack"]["extra_toolkits"]) == ("cu117", ["11.6"])
    assert results(report)["nvcc compiles"] == results(report)["nvcc 11.6 compiles"] == "passed"
    assert any("liburcu6" in warning for warning in report["warnings"])
    assert default(host) == "/usr/local/cuda-11.7"
    assert wslcuda(host, "up")["steps"] == []


def test_a_newer_further_toolkit_does_not_take_the_default_and_the_playbook_agrees(start):
    host = start(side_by_side)
    settled(host, "up --cuda 11.7 --cuda 11.8")
    assert default(host) == "/usr/local/cuda-11.7"
    assert "changed=0" in play_site(host, {"cuda": "11.7,11.8"})


@state(side_by_side)
def switched(host):
    return wslcuda(host, recipe("Switch the default toolkit"))


def test_use_switches_the_default_and_nothing_else(start):
    host = start(switched)
    refused(host, "use 12.4", "no-such-cuda-toolkit")
    assert switched.result["changed"]
    assert "release 11.6" in host.run("bash -lc 'nvcc --version'")
    assert python(host, "import os; print(os.environ['CUDA_HOME'])") == "/usr/local/cuda-11.7"
    assert wslcuda(host, "use 11.6")["steps"] == wslcuda(host, "up")["steps"] == []
    assert "changed=0" in role_alone(host, "cuda_default", {"cuda_default_version": "11.6"})


def test_undo_takes_a_switch_back(start):
    host = start(switched)
    wslcuda(host, "undo --yes")
    assert default(host) == "/usr/local/cuda-11.7"


def test_env_serves_each_shell(start):
    host = start(side_by_side)
    shown = 'nvcc --version; python -c "import torch"; echo "$CUDA_HOME"'
    output = host.run(
        recipe("Load an environment's variables") + "; " + shown + '; echo "$VIRTUAL_ENV"'
    )
    assert output.splitlines()[1:] == ["/usr/local/cuda-11.7", VENV]
    assert "release 11.6" in host.run('eval "$(wslcuda env --cuda 11.6)"; nvcc --version')

    odd = f'{HOME}/it\'s \u2018$(x)\u2019 "a\\b" {{{{y}}}}'
    wslcuda(host, f"up --yes --cuda 11.7 --no-verify --venv {shlex.quote(odd)}")
    host.apt_install("zsh fish libicu72")
    host.copy_in(conda.folder("powershell=7"), "/opt/pwsh")
    ask = "printenv VIRTUAL_ENV; nvcc --version"
    pwsh = "DOTNET_ROOT=/opt/pwsh/lib/dotnet /opt/pwsh/bin/pwsh -c"
    scripts = {
        "zsh -c": f'eval "$(wslcuda env --shell zsh)"; {ask}',
        "fish -c": f"wslcuda env --shell fish | source; {ask}",
        pwsh: "wslcuda env --shell powershell | Out-String | Invoke-Expression; " + ask,
    }
    for shell, script in scripts.items():
        place, nvcc = host.run(f"LC_ALL=C.UTF-8 {shell} {shlex.quote(script)}").splitlines()
        assert (place, "release 11.7" in nvcc) == (odd, True), shell


def test_cudnn_comes_from_a_repository_that_is_never_added(host):
    before = system_state(host)
    refused(host, "up --yes --cuda 11.7 --cudnn 7", "no-such-cudnn")
    report = settled(host, recipe("cuDNN for the toolkit"))
    assert roles(report) == ["cudnn", "verify"]
    assert version(host, "libcudnn8") == version(host, "libcudnn8-dev") == "8.5.0.96-1+cuda11.7"
    assert details(report)["cuDNN"] == "8.5.0 loads, and is built for CUDA 11.7"
    assert "ubuntu2204" not in host.run("cat /etc/apt/sources.list.d/*")
    wslcuda(host, "undo --yes")
    assert system_state(host) == before


def test_cuda_12_gets_cudnn_9(host):
    report = settled(host, "up --cuda 12.4 --torch none --cudnn")
    assert details(report)["cuDNN"] == "9.10.2 loads, and is built for CUDA 12.9"


def test_cuda_10_is_refused_without_a_gcc_for_it(start):
    host = start(common.on_path)
    host.write("/etc/lab-gpus", GTX_1060 + "\n")
    planned = items(wslcuda(host, "plan --cuda 10.2"), "install")
    assert "gcc 8 with the headers of glibc 2.17" in planned


def test_cuda_10_comes_from_ubuntu1804_without_its_driver(host, tmp_path):
    host.set_gpu(GTX_1060)
    wrapper = '#!/bin/sh\n[ "$1" != -dumpversion ] || exec echo 8\nPATH=/usr/bin exec {} "$@"\n'
    files = {f"usr/bin/{name}-8": wrapper.format(name) for name in ("gcc", "g++")}
    host.copy_in(
        cuda_repository.build_deb(Package("g++-8", "8.4", files=files), tmp_path), "/tmp/8.deb"
    )
    host.root("dpkg --install /tmp/8.deb")
    report = settled(host, recipe("CUDA 10.2 with cuDNN 7"))
    assert items(report, "add source")[0].endswith("/ubuntu1804/x86_64/")
    assert report["stack"]["packages"]["torch"] == "1.12.1+cu102"
    assert (results(report)["nvcc compiles"], default(host)) == ("passed", "/usr/local/cuda-10.2")
    assert version(host, "libcudnn7") == "7.6.5.32-1+cuda10.2"
    settled(host, "up --cuda 11.7 --cuda 10.1 --torch none")
    assert not {"cuda-drivers", "libcuda1", "cuda-10-2"} & host.packages()
    assert host.attempt("apt-get --simulate install cuda-10-2", "root").returncode != 0
    assert (
        wslcuda(host, "plan --cuda 10.2 --cudnn --no-verify --torch none")["steps"][0]["action"]
        == "link"
    )
