from types import SimpleNamespace

import pytest
from wslcuda.target.checks import stack_checks, torch_checks


def run_check(check, *arguments):
    return torch_checks.run_check("", lambda: check(*arguments))["result"]


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        (["8.9"], "passed"),
        (["8.0"], "failed"),
        (["8.6", "9.0"], "failed"),
        (["12.1"], "passed"),
        ([], "not-run"),
    ],
)
def test_kernels_count_but_ptx_does_not(capabilities, expected):
    torch = SimpleNamespace(
        _C=SimpleNamespace(_cuda_getArchFlags=lambda: "sm_86 sm_120 compute_80")
    )
    assert run_check(torch_checks.check_kernels, torch, capabilities) == expected


@pytest.mark.parametrize(
    ("built_for", "expected"), [("11.8", "passed"), ("12.1", "failed"), (None, "failed")]
)
def test_the_build_must_be_for_this_cuda(built_for, expected):
    torch = SimpleNamespace(version=SimpleNamespace(cuda=built_for))
    assert run_check(torch_checks.check_cuda_build, torch, "11.7") == expected


def test_an_import_must_give_the_planned_version():
    assert run_check(torch_checks.check_import, "pytest", pytest.__version__) == "passed"
    assert run_check(torch_checks.check_import, "pytest", "0.1") == "failed"
    assert run_check(torch_checks.check_import, "no_such_module", "0.1") == "failed"


def test_a_gpu_that_cuda_hides_is_not_run():
    torch = SimpleNamespace(cuda=SimpleNamespace(init=lambda: None, device_count=lambda: 1))
    assert run_check(torch_checks.check_gpu, torch, 1) == "not-run"


def test_chosen_devices_are_the_only_ones_that_the_checks_see(tmp_path):
    python = tmp_path / "bin/python"
    python.parent.mkdir()
    python.write_text('#!/bin/sh\necho "error: $CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES" >&2\n')
    python.chmod(0o755)
    wanted = {"cuda": "12.6", "toolkit": False, "venv": str(tmp_path), "packages": {}, "gpu": True}
    results = stack_checks.run(
        wanted | {"capabilities": ["6.1"], "arch_list": [], "devices": [1, 3]}
    )
    names = [check["name"] for check in results if check["name"].startswith("torch on")]
    assert names == ["torch on GPU 1", "torch on GPU 3"]
    assert any(check["detail"].endswith("PCI_BUS_ID 1,3") for check in results)
