"""What a project needs of the machine, and what an image or a cluster has for it."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from wslcuda.target.envs import image
from wslcuda.target.facts import cluster as cluster_facts

import wslcuda
from tests import evidence
from tests.lab import cache
from tests.solve.solving import solve
from wslcuda.engine import disk_space
from wslcuda.hosts.replay import Replay
from wslcuda.machine import cluster, model
from wslcuda.settings import sources, values
from wslcuda.solve import entry, needs
from wslcuda.target import Problem

IN_HOME = evidence.HOME + "/.local/share/wslcuda/cuda-12.6"


def settle(files, resolved=(), builds=(), host=None, **settings):
    for name, text in {"requirements.txt": "torch==2.7.1", **files}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    request, host = (
        sources.gather({"path": ".", "cuda": "12.6", **settings}),
        host or evidence.machine(),
    )
    solution = entry.solve_wheels(
        request, entry.read_constraints(request, host, Replay()), host, None
    )
    stack = msgspec.structs.replace(
        solution.stack, resolved=dict.fromkeys([*resolved, *builds], "9"), builds=list(builds)
    )
    return needs.settle(replace(solution, stack=stack), host)


EXTENSION = {
    "requirements.txt": "torch==2.7.1\n./ext",
    "ext/setup.py": "import torch\nsetup(ext_modules=[CUDAExtension('e', ['e.cu'])])",
}


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"files": {"train.py": "import torch"}, "resolved": ["peft"]}, ""),
        ({"files": {"tests/a.py": "import torch\ntorch.compile(f)"}}, ""),
        ({"files": {"train.py": "import torch\ntorch.compile(f)"}}, "compiler"),
        ({"files": {}, "resolved": ["bitsandbytes"]}, "compiler"),
        ({"files": {}, "builds": ["pycocotools"]}, "compiler"),
        ({"files": EXTENSION | {"ext/e.cpp": ""}}, "compiler"),
        ({"files": EXTENSION | {"ext/e.cu": ""}}, "toolkit"),
        (
            {"files": {"ops.py": "from torch.utils.cpp_extension import (\n  CUDA_HOME, load)"}},
            "toolkit",
        ),
        ({"files": {"ops.py": "import torch\ntorch.utils.cpp_extension.load_inline()"}}, "toolkit"),
        ({"files": {}, "resolved": ["deepspeed"]}, "toolkit"),
        ({"files": {}, "builds": ["flash-attn"]}, "toolkit"),
        ({"files": {}, "builds": ["flash-attn"], "toolkit": "never"}, ""),
    ],
)
def test_a_toolkit_only_where_something_compiles(given, wanted):
    solution = settle(**given)
    assert bool(solution.compiler_need) == bool(wanted)
    assert solution.stack.cuda_home == (IN_HOME if wanted == "toolkit" else None)
    assert solution.constraints.no_system


def test_a_toolkit_that_is_there_is_taken_if_it_has_a_compiler_and_always_means_apt():
    hosts = [evidence.machine(toolkits=["12.6"], packages=names) for names in (["g++-12"], [])]
    homes = [settle({}, ["deepspeed"], host=host).stack.cuda_home for host in hosts]
    assert homes == ["/usr/local/cuda-12.6", IN_HOME]
    assert not settle({}, toolkit="always").constraints.no_system


def write_image(root, packages):
    site = root / "lib/python3.11/site-packages"
    for pin, requires in packages.items():
        (site / f"{pin}.dist-info").mkdir(parents=True)
        lines = "".join(f"Requires-Dist: {line}\n" for line in requires)
        (site / f"{pin}.dist-info/METADATA").write_text(lines)
    (site / "torch/lib").mkdir(parents=True)
    (site / "torch/version.py").write_text("cuda: Optional[str] = '12.8'\n")
    (site / "torch/lib/libtorch_python.so").write_bytes(b"\0sm_\0sm_80 sm_90a sm_120 compute_120\0")
    (root / "bin").mkdir()
    (root / "bin/python3.11").touch()
    return str(root / "bin/python3.11")


def test_an_image_is_read_with_its_odd_versions_its_own_libraries_and_its_constraints(
    tmp_path, monkeypatch
):
    packages = {
        "torch-2.6.0a0+ecf3bae": [
            "sympy",
            "nvidia-cudnn-cu12==9.1",
            "triton==3",
            "six; extra == 'a'",
        ],
        **{pin: [] for pin in ("sympy-1.13", "numpy-1.26.4", "nvidia_cudnn_cu12-9.7", "six-1")},
    }
    Path("held").write_text("numpy==1.26.4\nsix==1\ntorch==2.6.0a0+ecf3bae\n")
    monkeypatch.setenv("PIP_CONSTRAINT", "held")
    found = image.describe(write_image(tmp_path / "image", packages))
    assert sorted(found["packages"]) == ["numpy", "nvidia-cudnn-cu12", "sympy", "torch"]
    assert found["requires"]["torch"] == ["sympy", "nvidia-cudnn-cu12==9.7"]
    assert (found["kernels"], found["constraints"]) == (["8.0", "9.0", "12.0"], ["numpy==1.26.4"])
    (tmp_path / "image/wslcuda").mkdir()
    assert image.describe(found["python"]) is None


def find_login_node(listed=None):
    sinfo = [cache.LAB / "stand_ins/sinfo", "--noheader", "--exact", "--format", "%R|%G|%f"]
    facts = evidence.host(wsl=None, gpus=()) | {
        "slurm": listed or subprocess.check_output(sinfo, text=True)
    }
    return cluster.assume_gpus(model.from_facts(facts))


def test_one_build_serves_all_of_slurms_cards():
    solution = solve(find_login_node())
    assert (solution.stack.cuda, solution.arch_list) == ("12.6", ["7.0", "7.5", "8.0", "9.0"])
    said = "\n".join(solution.warnings)
    assert "srun --partition=hopper --gres=gpu:1 --constraint=h100 wslcuda verify" in said
    assert "Slurm also lists mi250" in said


@pytest.mark.parametrize("gres", ["gpu:h100:4(S:0-1)", "gpu:nvidia_h100_80gb_hbm3:8", "gpu:H100"])
def test_cuda_13_is_never_guessed(gres):
    assert solve(find_login_node(f"gpu|{gres}|(null)")).stack.cuda.startswith("12.")


def test_cards_without_a_name_are_asked_for():
    with pytest.raises(Problem) as caught:
        solve(find_login_node("gpu|gpu:4(S:0)|ib,2021"))
    assert (caught.value.code, caught.value.hint.endswith("--gpu A100")) == ("no-gpu", True)


def test_a_quota_that_the_wheels_would_overrun_is_foreseen(tmp_path, monkeypatch):
    table = (
        "Disk quotas for user dev (uid 1000): \n"
        "     Filesystem  blocks   quota   limit   grace   files   quota   limit   grace\n"
        f"{tmp_path} 9500000*  9000000 10000000 1798761600     812       0       0       0\n"
    )
    (tmp_path / "quota").write_text(f"#!/bin/sh\nprintf '%s' '{table}'; exit 1\n")
    (tmp_path / "quota").chmod(0o755)
    monkeypatch.setattr("wslcuda.target.base.shell.SYSTEM_PATH", str(tmp_path))
    [(device, free)] = cluster_facts.read_quotas().items()
    assert (device, free) == (os.stat(tmp_path).st_dev, 500000 * 1024)
    disks = {"/c": {"device": device, "free_bytes": free, "has_quota": True}}
    host, request = (
        model.from_facts(evidence.host() | {"cache": "/c", "disks": disks}),
        sources.gather({}),
    )
    disk_space.require_quota_for_cache(host, 10**8, [], request)
    with pytest.raises(Problem, match="your quota has no room"):
        disk_space.require_quota_for_cache(host, 3 * 10**9, [], request)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("rocky:9.4", "rocky:9"),
        ("Rocky Linux 8.10 (Green Obsidian)", "rocky:8"),
        ("AlmaLinux 9", "almalinux:9"),
        ("Red Hat Enterprise Linux 8.9", "rhel:8"),
        ("Amazon Linux 2023", "amzn:2023"),
    ],
)
def test_the_clusters_distros_are_known(typed, name):
    assert values.parse_distro(typed) == name
    picked = wslcuda.pick(distro=typed, gpu="A100", driver="550", offline=True)
    assert "--rootless" in picked.up_command
