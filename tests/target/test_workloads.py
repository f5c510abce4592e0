"""The checks' own code on real torch, with the CPU in the place of two GPUs."""

import json
import os
import subprocess

import pytest

from tests.lab import cache, cpu_torch

pytestmark = pytest.mark.lab

# The import takes most of the time, so it is done once. A child for each test confines its fault.
SERVER = """
import json, os, sys, traceback
sys.path.insert(0, sys.argv[1])
import torch, torchvision
from plugins.module_utils.checks import torch_checks, workloads

def run_checks(names, devices, fault):
    exec(fault, globals())
    wanted = {"gpu": True, "devices": devices, "packages": {"torchvision": ""}}
    checks = workloads.list_checks(wanted, "cpu")
    return [torch_checks.run_check(*check) for check in checks if check[0].startswith(tuple(names))]

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for request in sys.stdin:
    if os.fork() == 0:
        try:
            print(json.dumps(run_checks(*json.loads(request))), file=replies, flush=True)
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    if os.wait()[1]:
        print("null", file=replies, flush=True)
"""
# All that is moved to the stand-in GPU goes wrong; "cpu" itself is the reference.
SPOIL = """
moved = torch.Tensor.to
def to(self, *where, **how):
    result = moved(self, *where, **how)
    return {wrong} if "cpu:0" in where and result.is_floating_point() else result
torch.Tensor.to = to
"""
EAGER = ("convolution", "training", "FFT", "attention", "nms")


@pytest.fixture(scope="module", params=cpu_torch.SPECS)
def run(request, tmp_path_factory):
    scratch = str(tmp_path_factory.mktemp("compiled"))
    env = os.environ | {"TMPDIR": scratch, "CXX": "g++", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    argv = [cpu_torch.python(request.param), "-I", "-B", "-c", SERVER, cache.CHECKOUT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env=env, text=True, **pipes) as server:

        def run_checks(*names, devices=(0,), fault=""):
            print(json.dumps([names or [""], devices, fault]), file=server.stdin, flush=True)
            results = json.loads(server.stdout.readline() or "null")
            assert results is not None, "the checks crashed; see the captured stderr"
            return {result.pop("name"): result for result in results}

        run_checks.is_old = request.param == "1.13.1"
        yield run_checks


def list_not_passed(results):
    return {name: check["detail"] for name, check in results.items() if check["result"] != "passed"}


def test_each_eager_workload_passes(run):
    results = run(*EAGER, devices=(0, 1))
    assert (len(results), list_not_passed(results)) == (2 * len(EAGER), {})


@pytest.mark.full
def test_each_passes(run):
    results = run(devices=(0, 1))
    assert len(results) == 13
    not_yet = {f"torch.compile on GPU {gpu}": "torch.compile began with 2.0" for gpu in (0, 1)}
    assert list_not_passed(results) == (not_yet if run.is_old else {})


@pytest.mark.parametrize("wrong", ["result + result.flip(0) / 2", "result * float('nan')"])
def test_each_fails_on_a_wrong_result(run, wrong):
    results = run(*EAGER, fault=SPOIL.format(wrong=wrong))
    assert [check["result"] for check in results.values()] == ["failed"] * len(EAGER)
    assert all("the CPU" in check["detail"] for check in results.values())


def test_training_fails_if_the_loss_does_not_fall(run):
    [check] = run("training", fault="torch.optim.SGD.step = lambda self: None").values()
    assert (check["result"], "the loss went from" in check["detail"]) == ("failed", True)


@pytest.mark.parametrize(("capability", "result"), [("8.9", "not-run"), ("8.6", "failed")])
def test_cuffts_error_is_a_known_limit_only_on_its_gpus(run, capability, result):
    fault = f"""
def rfft(*_): raise RuntimeError("cuFFT error: CUFFT_INTERNAL_ERROR")
torch.fft.rfft, torch.version.cuda = rfft, "11.7"
workloads._get_capability = lambda *_: {capability!r}
"""
    [check] = run("FFT", fault=fault).values()
    assert (check["result"], "CUFFT_INTERNAL_ERROR" in check["detail"]) == (result, True)


def test_a_limit_that_nobody_has_chosen_fails_its_check(run):
    fault = """
def rfft(*_): raise RuntimeError("cuFFT error: CUFFT_INTERNAL_ERROR")
torch.fft.rfft, torch.version.cuda = rfft, "11.7"
workloads._get_capability = lambda *_: "8.9"
listing = workloads.list_checks
workloads.list_checks = lambda wanted, kind: listing({**wanted, "accepts_limits": False}, kind)
"""
    [check] = run("FFT", fault=fault).values()
    assert (check["result"], check["detail"].endswith("add --cuda 11.7")) == ("failed", True)


def test_an_all_reduce_fails_when_one_process_does(run):
    fault = "workloads._RANK = 'import sys, time; time.sleep(600 * int(sys.argv[4])); sys.exit(3)'"
    [check] = run("all-reduce", devices=(0, 1), fault=fault).values()
    assert check == {"result": "failed", "detail": "one of its processes ended with status 3"}
