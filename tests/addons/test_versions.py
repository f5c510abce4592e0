"""What holds of an add-on in one version, and not in another."""

import pytest
from wslcuda.target.addons import known
from wslcuda.target.checks import torch_checks
from wslcuda.target.envs import neighbours

from tests.evidence import machine
from wslcuda.results import Stack
from wslcuda.settings import sources
from wslcuda.solve import prebuilt, variables
from wslcuda.target import Problem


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
        ("flash-attn", "2.7.2.post1", ["8.6"]),
        ("flash-attn", "2.7.3", ["8.6", "12.0"]),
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


def test_a_pin_that_is_too_early_for_the_gpu_is_refused_with_the_first_that_runs():
    request = sources.gather({"with_": ["flash-attn==2.5.8", "six"]})
    with pytest.raises(Problem) as caught:
        prebuilt.require_supported({"flash-attn": "2.5.8"}, ["12.0"], request)
    assert caught.value.hint.endswith("up --with six --with 'flash-attn>=2.7.3' --relax")


@pytest.mark.parametrize(
    ("torch", "driver", "gpu", "is_set"),
    [
        ("2.7.1+cu118", "470.82", "3080", True),
        ("2.7.1+cu118", "535.54", "3080", False),
        ("1.13.1+cu117", "470.82", "3080", False),
        ("2.9.1+cu130", "580.65", "GB10", True),
        ("2.14.0+cu130", "580.65", "GB10", False),
    ],
)
def test_triton_gets_the_toolkits_ptxas_only_where_its_own_does_not_fit(torch, driver, gpu, is_set):
    stack = Stack(cuda="11.8", packages={"torch": torch}, cuda_home="/cuda")
    needed = variables.list_needed(stack, machine(gpus=[gpu], driver=driver))
    assert needed == ({"TRITON_PTXAS_PATH": "/cuda/bin/ptxas"} if is_set else {})


def test_nccl_is_held_back_only_with_two_gpus_under_wsl():
    hosts = [machine(gpus=["3080"] * count, wsl=wsl) for count, wsl in ((2, 2), (1, 2), (2, None))]
    needed = [variables.list_needed(Stack(cuda="12.6"), host) for host in hosts]
    assert ["NCCL_P2P_DISABLE" in each for each in needed] == [True, False, False]


def test_llama_cpp_finds_the_wheels_cuda_libraries_beside_its_own(tmp_path):
    site = tmp_path / "lib/python3.11/site-packages"
    names = ["libcublas.so.13", "libcublasLt.so.13", "libcudart.so.13"]
    for path in ["llama_cpp/lib/libggml-cuda.so", *(f"nvidia/cu13/lib/{name}" for name in names)]:
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(path)
    neighbours.create_links(str(tmp_path))
    linked = [(site / "llama_cpp/lib" / name).read_text() for name in names]
    assert linked == [f"nvidia/cu13/lib/{name}" for name in names]
    assert neighbours.find_missing_links(str(tmp_path)) == []
