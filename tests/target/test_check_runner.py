"""A check that aborts or hangs fails alone, and by name."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from wslcuda.target.checks import check_runner

from scripts import gpu_report
from tests.lab.cache import CHECKOUT

# In place of the real work, which tests/target/test_workloads.py runs.
PASS_ALL = """
import os, subprocess, time
from _wslcuda_checks import torch_checks, workloads
__version__ = "2.0.1"
for name in "cuda_build", "cpp_extension", "kernels", "gpu":
    setattr(torch_checks, "check_" + name, lambda *_: "fine")
workloads._run = lambda work, device, accepts_limits: work(None, device)
workloads._WORKLOADS.update(dict.fromkeys(workloads._WORKLOADS, lambda *_: "fine"))
workloads.all_reduce = lambda *_: "fine"
"""
LAUNCHER = '#!/bin/sh\nPYTHONPATH="${{0%/*}}" exec {python} "$@"\n'


def write_python(fault):
    """Return a Python whose torch makes the checks pass, but for `fault`."""
    # The checks' list is made before torch is imported, so the fault goes in at the start.
    hook = "import sys\nif sys.orig_argv[-1].startswith('/'):\n"
    hook += "    sys.path.insert(0, sys.orig_argv[-1]); import torch"
    Path("sitecustomize.py").write_text(hook)
    Path("torch.py").write_text(PASS_ALL + fault)
    Path("python").write_text(LAUNCHER.format(python=sys.executable))
    Path("python").chmod(0o755)
    return os.path.abspath("python")


def run_checks(fault, gpus=1, **more):
    wanted = {"gpu": True, "devices": [], "capabilities": ["8.9"] * gpus, "cuda": None}
    wanted |= {"packages": {"torch": ""}, "cuda_home": None, **more}
    os.mkdir("scratch")
    results = check_runner.run([write_python(fault)], wanted, {}, os.path.abspath("scratch"))
    return {outcome["name"]: (outcome["result"], outcome["detail"]) for outcome in results}


def list_failures(results):
    return {name: detail for name, (result, detail) in results.items() if result == "failed"}


def test_an_abort_fails_alone_with_the_librarys_last_words():
    results = run_checks("""
def abort(*_):
    print("Error: libcuda.so: cannot open shared object file", flush=True)
    os.abort()
workloads._WORKLOADS["convolution"] = abort
""")
    assert list_failures(results) == {
        "convolution on GPU 0": "Python ended with SIGABRT: Error: libcuda.so: cannot open "
        "shared object file"
    }
    assert results["training on GPU 0"] == results["torch.compile on GPU 0"] == ("passed", "fine")


def test_a_hang_fails_alone_and_leaves_no_process(monkeypatch, tmp_path):
    monkeypatch.setattr(check_runner, "LIMIT_S", 2)
    marker = f"sleep 599.{os.getpid()}"
    results = run_checks(
        f"workloads._WORKLOADS['FFT'] = lambda *_: subprocess.run({marker.split()})"
    )
    assert list_failures(results) == {"FFT on GPU 0": "it gave no answer in 2 s"}
    assert results["attention on GPU 0"][0] == "passed"
    assert subprocess.run(["pgrep", "-fx", marker]).returncode == 1


def test_a_deadline_names_the_check_that_hangs_and_keeps_the_results_before_it():
    fault = "workloads._WORKLOADS['FFT'] = lambda *_: time.sleep(600)"
    results = run_checks(fault, deadline=time.monotonic() + 2.5)
    assert (list(list_failures(results)), results["training on GPU 0"][0]) == (
        ["FFT on GPU 0"],
        "passed",
    )
    assert results["attention on GPU 0"] == ("not-run", "time was up")


def test_an_error_does_not_spoil_the_checks_after_it():
    results = run_checks("""
def spoil(*_):
    workloads._run = None
    raise RuntimeError("CUDA error: device-side assert triggered")
workloads._WORKLOADS["training"] = spoil
""")
    assert list(list_failures(results)) == ["training on GPU 0"]


def test_a_gpu_that_does_not_start_is_given_no_work():
    results = run_checks("torch_checks.check_gpu = lambda _, index: str(1 / (1 - index))", gpus=2)
    assert list(list_failures(results)) == ["torch on GPU 1"]
    assert results["convolution on GPU 0"][0] == "passed"
    blocked = ("not-run", 'it needs "torch on GPU 1" to pass')
    assert results["convolution on GPU 1"] == results["all-reduce on GPUs"] == blocked


@pytest.mark.parametrize(
    ("gpus", "fault", "status"),
    [
        ("596.21, 0x278610DE, NVIDIA GeForce RTX 4070, 8.9", "", 0),
        ("596.21, 0x278610DE, NVIDIA GeForce RTX 4070, 8.9", "workloads._run = None", 1),
        ("", "", 1),
    ],
)
def test_run_test_gpu_leaves_only_a_report(gpus, fault, status, tmp_path):
    for name in ("home", "tmp", "bin"):
        os.mkdir(name)
    Path("bin/nvidia-smi").write_text(f"#!/bin/sh\necho '{gpus}'\n")
    Path("bin/nvidia-smi").chmod(0o755)
    Path("bin/nvcc").symlink_to("/bin/true")  # Not this machine's own, if it has one.
    env = {"HOME": tmp_path / "home", "TMPDIR": tmp_path / "tmp", "PATH": f"{tmp_path}/bin:/bin"}
    argv = [sys.executable, CHECKOUT / "run", "test", "--gpu", "--python", write_python(fault)]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    [report] = [path for path in Path("tmp").rglob("*") if not path.is_dir()]
    assert (done.stdout.split()[-1], os.listdir("home")) == (str(report.absolute()), [])
    names = [check["name"] for check in json.loads(report.read_text())["checks"]]
    assert ("convolution on GPU 0" in names) == bool(gpus)


def test_the_report_names_no_user_host_or_login():
    text = "/home/ada/env on ada-box by ada, from https://ada:pw@mirror.invalid; RTX 6000 Ada"
    private = {"/home/ada": "~", "ada": "user", "ada-box": "host"}
    assert gpu_report.scrub(text, private) == (
        "~/env on host by user, from https://mirror.invalid; RTX 6000 Ada"
    )
