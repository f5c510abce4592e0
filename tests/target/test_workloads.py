"""The checks' own code on real torch, with the CPU in the place of two GPUs."""

import json
import os

import pytest

from tests.lab import cache, cpu_torch

pytestmark = pytest.mark.lab

RUN = """
import json, sys; sys.path.insert(0, {checkout!r})
import torch
from plugins.module_utils.checks import torch_checks, workloads
{fault}
wanted = {{"gpu": True, "devices": {devices}, "packages": {{"torchvision": ""}}}}
found = (each for each in workloads.list_checks(wanted, "cpu") if each[0].startswith({names!r}))
print(json.dumps([torch_checks.run_check(*each) for each in found]))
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
    def run_checks(names="", devices=(0,), fault=""):
        code = RUN.format(checkout=str(cache.CHECKOUT), fault=fault, devices=devices, names=names)
        scratch = str(tmp_path_factory.mktemp("compiled"))
        env = os.environ | {"TMPDIR": scratch, "CXX": "g++", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        said = cache.run(cpu_torch.python(request.param), "-I", "-B", "-c", code, env=env)
        return {each.pop("name"): each for each in json.loads(said.splitlines()[-1])}

    run_checks.is_old = request.param == "1.13.1"
    return run_checks


def test_each_passes(run):
    found = run(devices=(0, 1))
    assert len(found) == 13
    others = {name: each["detail"] for name, each in found.items() if each["result"] != "passed"}
    not_yet = {f"torch.compile on GPU {n}": "torch.compile began with 2.0" for n in (0, 1)}
    assert others == (not_yet if run.is_old else {})


@pytest.mark.parametrize("wrong", ["result + result.flip(0) / 2", "result * float('nan')"])
def test_each_fails_on_a_wrong_result(run, wrong):
    found = run(EAGER, fault=SPOIL.format(wrong=wrong))
    assert [each["result"] for each in found.values()] == ["failed"] * len(EAGER)
    assert all("the CPU" in each["detail"] for each in found.values())


def test_training_fails_if_the_loss_does_not_fall(run):
    [found] = run("training", fault="torch.optim.SGD.step = lambda self: None").values()
    assert (found["result"], "the loss went from" in found["detail"]) == ("failed", True)


@pytest.mark.parametrize(("capability", "result"), [("8.9", "not-run"), ("8.6", "failed")])
def test_cuffts_error_is_a_known_limit_only_on_its_gpus(run, capability, result):
    fault = f"""
def rfft(*_): raise RuntimeError("cuFFT error: CUFFT_INTERNAL_ERROR")
torch.fft.rfft, torch.version.cuda, workloads._capability = rfft, "11.7", lambda *_: {capability!r}
"""
    [found] = run("FFT", fault=fault).values()
    assert (found["result"], "CUFFT_INTERNAL_ERROR" in found["detail"]) == (result, True)


def test_an_all_reduce_fails_when_one_process_does(run):
    fault = "workloads._RANK = 'import sys, time; time.sleep(600 * int(sys.argv[4])); sys.exit(3)'"
    [found] = run("all-reduce", devices=(0, 1), fault=fault).values()
    assert found == {"result": "failed", "detail": "one of its processes ended with status 3"}
