"""conda-forge's real torch and nvcc, for a user who has no sudo."""

import pytest

from tests.lab import conda, faults, states
from tests.lab.host import HOME, RTX_5090
from tests.lab.states import state
from tests.recipes import recipe
from tests.scenarios.cli import items, refused, results, role_alone, roles, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.slow]

MICROMAMBA = "~/.local/bin/micromamba"
# The real moment is too short to be hit every time.
STALLS_BEFORE_TORCHVISION = f"""#!/bin/sh
{MICROMAMBA} "$@" || exit
case "$*" in create*--quiet*)
    {MICROMAMBA} remove -qy --force -p ~/vision torchvision && touch ~/stalled && sleep 600
esac
"""


@state(states.wsl_without_gcc)
def without_sudo(host):
    host.put_on_path().root("rm /etc/sudoers.d/lab")
    host.write(f"{HOME}/.condarc", "ssl_verify: /etc/ssl/certs/ca-certificates.crt\n", "dev")


@state(without_sudo)
def with_micromamba(host):
    host.run("mkdir -p ~/.local/bin")
    host.copy_in(conda.folder("micromamba=2") / "bin/micromamba", f"{HOME}/.local/bin/micromamba")


@state(with_micromamba)
def paper(host):
    return settled(host, recipe("conda, without root"))


@state(paper)
def paper_with_six(host):
    return settled(host, "up --conda paper --with six==1.15.0")


@pytest.fixture
def host(start):
    return start(paper)


def test_without_a_conda_it_is_refused(start):
    refused(start(without_sudo), "up --yes --conda paper", "no-conda")


def test_what_conda_forge_lacks_or_the_gpu_cannot_run_is_refused(start):
    host = start(with_micromamba)
    assert (
        wslcuda(host, "up --yes --conda paper --cuda 12.6 --torch 1.13.1", 3)["error"]["code"]
        == "no-such-cuda-build"
    )
    host.write("/etc/lab-gpus", RTX_5090 + "\n")
    assert (
        wslcuda(host, "up --yes --conda paper --cuda 12.6", 3)["error"]["code"]
        == "nvcc-too-old-for-gpu"
    )


def test_torch_and_the_toolkit_install_without_root(host):
    report = paper.result
    assert roles(report) == ["conda", "verify"]
    assert report["stack"]["conda"].endswith("/envs/paper")
    failing = {name for name, result in results(report).items() if result != "passed"}
    assert failing == {"nvcc program on GPU", "torch on GPU 0"}
    assert wslcuda(host, "up --conda paper")["steps"] == []
    assert report["stack"]["variant"] == "cu126"
    for flag in ("--conda paper", "--venv " + report["stack"]["conda"]):
        nvcc = host.run(f'eval "$(wslcuda env {flag} --shell sh)"; command -v nvcc')
        assert nvcc.startswith(report["stack"]["conda"])
    assert (
        "export CUDA_HOME"
        not in host.attempt(f"wslcuda doctor --venv {report['stack']['conda']}").stdout
    )


def test_undo_removes_an_environment_that_its_run_made_and_a_killed_one_is_finished(host):
    words = "up --conda ~/other --cuda 12.6"
    settled(host, words)
    assert items(wslcuda(host, "undo --yes"), "remove folder") == [f"{HOME}/other"]
    assert host.run("ls -A | grep other || true") == ""
    faults.kill_when(host, f"/src/run {words} --yes", f"ls {HOME}/other/conda-meta/python-3*.json")
    assert (
        settled(host, words)["stack"]["packages"]
        == wslcuda(host, "plan --conda paper")["stack"]["packages"]
    )
    assert "only a conda environment's creation" in wslcuda(host, "undo --yes")["warnings"][0]


def test_a_run_killed_between_torch_and_its_companions_is_finished(host):
    words = "up --conda ~/vision --cuda 11.8 --no-gpu-check"
    host.write(f"{HOME}/stalling", STALLS_BEFORE_TORCHVISION, "dev")
    script = f"chmod +x ~/stalling; CONDA_EXE=~/stalling /src/run {words} --yes"
    faults.kill_when(host, script, f"ls {HOME}/stalled")
    assert [item.split()[0] for item in items(settled(host, words), "install")] == ["torchvision"]
    assert host.run("ls ~/.local/state/wslcuda | grep conda || true") == ""


def test_an_extension_compiles_there(host):
    report = wslcuda(host, "verify --extension", program=f"{MICROMAMBA} run -n paper wslcuda")
    built = next(check for check in report["checks"] if check["name"] == "extension builds")
    assert built["detail"].startswith("built with CUDA 12.6")


def test_a_later_install_cannot_swap_torch_and_pip_adds_packages(host):
    assert host.attempt(
        f"{MICROMAMBA} install -y -n paper -c conda-forge --dry-run 'pytorch=*=cpu*'"
    ).returncode
    assert items(paper_with_six.result, "add") == ["six==1.15.0"]


def test_the_role_alone_finds_nothing_to_change(start):
    host = start(paper_with_six)
    variables = {
        "conda_prefix": "paper",
        "conda_specs": ["pytorch=*=cuda*", "cuda-version=12.6"],
        "conda_cuda": "12.6",
    }
    assert "changed=0" in role_alone(
        host, "conda", variables | {"conda_additions": ["six==1.15.0"]}
    )


def test_conda_itself_mends_the_environment(host):
    prefix = wslcuda(host, "plan --conda paper")["stack"]["conda"]
    host.run(f"{MICROMAMBA} create -qy -p ~/miniforge3 -c conda-forge conda")
    host.run(f"{MICROMAMBA} remove -qy --force -n paper ninja")
    report = settled(host, f"up --conda {prefix}")
    assert [item.split()[0] for item in items(report, "install")] == ["ninja"]
    assert (
        "conda"
        in host.run(f"grep '^# cmd' {prefix}/conda-meta/history | tail -n 1").partition(
            "miniforge3"
        )[2]
    )
