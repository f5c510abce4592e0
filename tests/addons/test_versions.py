"""What holds of an add-on in one version, and not in another."""

import pytest
from wslcuda.target.addons import known
from wslcuda.target.checks import torch_checks

from wslcuda.solve import prebuilt


def test_mmcv_has_kernels_only_from_2():
    assert [known.get("mmcv", each).has_kernels for each in ("1.7.1", "2.0.0")] == [False, True]


def test_an_archive_without_cuda_files_leads_to_the_repositorys_tag():
    assert [known.get("mamba-ssm", each).is_on_pypi for each in ("2.2.4", "2.2.5")] == [False, True]
    assert prebuilt.format_repository("mamba-ssm", "2.2.4").endswith("state-spaces/mamba@v2.2.4")


@pytest.mark.parametrize(
    ("name", "version", "supported"),
    [
        ("mamba-ssm", "2.3.1", ["7.0", "8.6", "12.0"]),
        ("mamba-ssm", "2.3.2", ["8.6", "12.0"]),
        ("flash-attn-3", None, ["8.6"]),
    ],
)
def test_the_gpus_that_it_runs_on(name, version, supported):
    assert known.list_supported(name, version, ["7.0", "8.6", "12.0"]) == supported


def test_no_function_is_called_that_a_version_lacks():
    older = [
        ("flash-attn", "1.0.9"),
        ("bitsandbytes", "0.37.2"),
        ("gsplat", "0.1.11"),
        ("mmcv", "1.7.1"),
    ]
    assert [known.has_call(*each) for each in [*older, ("flash-attn", "2.0.0")]] == [False] * 4 + [
        True
    ]


@pytest.mark.parametrize(
    ("error", "result"),
    [
        ("CUDA error: out of memory", "not-run"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "not-run"),
        ("CUDA error: no kernel image is available", "failed"),
    ],
)
def test_a_gpu_that_others_have_filled_is_busy_and_not_broken(error, result):
    def check():
        raise RuntimeError(error)

    assert torch_checks.run_check("torch on GPU 0", check)["result"] == result
