import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import evidence
from tests.evidence import HOME, environment, machine
from wslcuda.catalog import cuda, torch
from wslcuda.cli import up
from wslcuda.settings import sources
from wslcuda.settings.request import SETTINGS
from wslcuda.solve import advice
from wslcuda.target import Problem, numbers

SET_117 = {"torch": "2.0.1+cu117", "torchvision": "0.15.2+cu117", "torchaudio": "2.0.2+cu117"}
OLD_117 = {"torch": "1.13.1+cu117", "torchvision": "0.14.1+cu117", "torchaudio": "0.13.1+cu117"}
NIGHTLY = {"torch": "2.1.0.dev20230401+cu117", "torchvision": "0.16.0.dev20230401+cu117"}


def solve(host, **settings):
    return advice.solve(sources.gather(settings), host, None)


def refusal(host, **settings):
    with pytest.raises(Problem) as caught:
        solve(host, **settings)
    return caught.value


def settings_in(hint):
    parsed = up.command.make_context("up", shlex.split(hint.partition("wslcuda up")[2])).params
    return {name: parsed[name] for name in SETTINGS}


def test_the_main_job():
    solution = solve(machine(), cuda="11.7")
    assert solution.stack.packages == SET_117
    assert (solution.stack.python, solution.stack.variant) == ("3.10", "cu117")
    assert solution.stack.index_url == "https://download.pytorch.org/whl/cu117"
    assert solution.stack.venv == HOME + "/.venvs/cuda-11.7"
    assert solution.arch_list == ["8.6"]
    assert {"pip", "ninja", "numpy<2", "setuptools<70"} <= set(solution.extras)
    assert solution.warnings == []


@pytest.mark.parametrize(
    ("traits", "settings", "version", "python"),
    [
        ({}, {"cuda": "11.6"}, "1.13.1+cu116", "3.10"),
        ({"distro": "ubuntu:24.04"}, {"cuda": "11.7"}, "2.0.1+cu117", "3.11"),
        # torch 1.13.1 has a wheel for 3.11, but its torchvision has none.
        ({"distro": "debian:12"}, {"cuda": "11.6"}, "1.13.1+cu116", "3.10"),
        ({}, {"cuda": "11.7", "torch": "1.13"}, "1.13.1+cu117", "3.10"),
        ({}, {"torch": "1.13.0+cu116"}, "1.13.0+cu116", "3.10"),
        ({}, {"cuda": "11.7", "python": "3.7"}, "1.13.1+cu117", "3.7"),
        ({}, {"cuda": "11.7", "torch_mirror": "pypi"}, "2.0.1", "3.10"),
        ({"gpus": ["1060"], "driver": "581.15"}, {}, "2.14.1+cu126", "3.10"),
        ({"gpus": ["K80"], "driver": "472.12"}, {}, "2.7.1+cu118", "3.10"),
        ({"toolkits": ["12.1"]}, {}, "2.5.1+cu121", "3.10"),
    ],
)
def test_choices(traits, settings, version, python):
    stack = solve(machine(**traits), **settings).stack
    assert (stack.packages["torch"], stack.python) == (version, python)


def test_another_variant_of_the_major_only_where_there_is_none_and_with_a_warning():
    solution = solve(machine(gpus=["3080"]), cuda="11.7", torch="1.11.0")
    assert solution.stack.packages["torch"] == "1.11.0+cu115"
    assert "built for CUDA 11.5, not 11.7" in solution.warnings[0]


def test_the_arch_list_suits_both_nvcc_and_the_wheel():
    assert solve(machine(), cuda="11.8").arch_list == ["8.9"]
    assert solve(machine(), cuda="11.8", torch="1.13.1").arch_list == ["8.6"]
    assert solve(machine(gpus=["4070", "1060"]), cuda="11.7").arch_list == ["6.1", "8.6"]
    assert "8.6" in solve(machine(gpus=[]), cuda="11.7", no_gpu_check=True).arch_list


def test_new_torch_has_no_caps():
    assert not [each for each in solve(machine(), cuda="12.4").extras if "<" in each]


@pytest.mark.parametrize(
    ("traits", "settings", "code", "hint"),
    [
        ({"gpus": ["5090"]}, {"cuda": "11.7"}, "gpu-too-new-for-wheel", "up --cuda 12.8"),
        ({"gpus": ["H100"]}, {"cuda": "11.7"}, "gpu-too-new-for-wheel", "up --cuda 11.8"),
        (
            {"gpus": ["H100"]},
            {"cuda": "11.7", "torch": "none"},
            "nvcc-too-old-for-gpu",
            "up --cuda 11.8 --torch none",
        ),
        ({"gpus": ["1060"]}, {"cuda": "13.0"}, "gpu-too-old-for-wheel", "up --cuda 12.6"),
        ({"driver": "527.00"}, {"cuda": "12.1"}, "driver-too-old", "up --cuda 11.8"),
        ({}, {"cuda": "11.9"}, "no-such-cuda", "up --cuda 11.8"),
        (
            {},
            {"cuda": "11.7", "python": "3.12"},
            "no-wheel-for-python",
            "up --cuda 11.7 --python 3.10",
        ),
        (
            {},
            {"cuda": "11.6", "nightly": True},
            "no-such-cuda-build",
            "up --cuda 11.6 --torch 1.13.1",
        ),
        (
            {},
            {"cuda": "11.7", "torch": "2.5.1+cu118", "torch_mirror": "pypi"},
            "no-such-cuda-build",
            "--torch 2.5.1+cu118",
        ),
        ({"distro": "debian:13"}, {"cuda": "12.8"}, "glibc-too-new", "up --cuda 13.0"),
        ({"distro": "ubuntu:26.04"}, {"cuda": "13.0"}, "glibc-too-new", "up --cuda 13.2"),
        ({"gpus": []}, {"cuda": "11.7"}, "no-gpu", "up --cuda 11.7 --no-gpu-check"),
        ({"wsl": 1}, {"cuda": "11.7"}, "wsl1", "wsl --set-version DISTRO 2"),
        (
            {"environments": [environment()]},
            {"cuda": "11.7", "python": "3.9"},
            "other-python",
            "move this one away.",
        ),
    ],
)
def test_refusals_name_the_cause_and_the_way_out(traits, settings, code, hint):
    problem = refusal(machine(**traits), **settings)
    assert problem.code == code
    assert problem.hint.endswith(hint)


def test_under_wsl_the_windows_minimum_counts():
    assert solve(machine(driver="525.89", wsl=None), cuda="12.1").stack.variant == "cu121"
    assert refusal(machine(driver="525.89"), cuda="12.1").code == "driver-too-old"


@pytest.mark.parametrize(
    ("installed", "settings", "expected"),
    [
        (environment(**OLD_117), {}, OLD_117),
        (environment(**OLD_117), {"upgrade": True}, SET_117),
        (environment(**OLD_117), {"torch": "2.0"}, SET_117),
        (environment(torch=OLD_117["torch"], torchvision="0.15.2+cu117"), {}, OLD_117),
        (environment(cuda=None, torch="2.0.1+cpu"), {}, SET_117),
        (environment(cuda="12.1", torch="2.1.0+cu121"), {}, SET_117),
        (environment(pinned=True, **NIGHTLY), {}, NIGHTLY),
        (environment(pinned=True, **NIGHTLY), {"nightly": True}, NIGHTLY),
        (environment(pinned=True, **NIGHTLY), {"nightly": False}, SET_117),
        (
            environment(torch="2.0.1"),
            {},
            {name: torch.public(each) for name, each in SET_117.items()},
        ),
    ],
)
def test_what_fits_stays(installed, settings, expected):
    assert (
        solve(machine(environments=[installed]), cuda="11.7", **settings).stack.packages == expected
    )


def test_a_bare_up_means_the_last_request_and_another_series_gets_its_own_environment():
    remembered = {"/work/env": {"cuda": "11.7", "torch": "1.13.1"}}
    host = machine(record={"cuda": "11.7", "venv": "/work/env", "environments": remembered})
    assert (solve(host).stack.venv, solve(host).stack.packages) == ("/work/env", OLD_117)
    assert solve(host, torch="any").stack.packages == SET_117
    assert solve(host, cuda="11.6").stack.venv == HOME + "/.venvs/cuda-11.6"


@given(
    distro=st.sampled_from(sorted(evidence.DISTROS)),
    gpus=st.lists(st.sampled_from(sorted(evidence.GPUS)), min_size=1, max_size=2),
    driver=st.sampled_from(["472.12", "516.01", "537.13", "576.02", "596.21", "621.01"]),
    series=st.none() | st.sampled_from(list(cuda.releases())),
    version=st.sampled_from([None, None, "none", "1.13.1", "2.7.1"]),
    python=st.sampled_from([None, None, "3.9", "3.13"]),
)
def test_each_stack_fits_and_each_suggestion_resolves(
    distro, gpus, driver, series, version, python
):
    host = machine(distro=distro, gpus=gpus, driver=driver)
    try:
        stack = solve(host, cuda=series, torch=version, python=python).stack
    except Problem as problem:
        if not problem.hint:
            # No suggestion only where nothing would work.
            refusal(host, **({"torch": "none"} if version == "none" else {"no_system": True}))
            return
        stack, series = solve(host, **settings_in(problem.hint)).stack, None
    assert series in (None, stack.cuda)
    assert numbers(driver) >= numbers(cuda.releases()[stack.cuda].windows_driver)
    if stack.packages:
        [build] = [
            each
            for each in torch.builds("x86_64")
            if (each.torch, each.variant) == (stack.packages["torch"], stack.variant)
        ]
        assert stack.python in build.pythons
        assert numbers(build.cuda)[0] == numbers(stack.cuda)[0]
        for major, minor in (numbers(gpu.capability) for gpu in host.gpus):
            assert any(
                kernel[0] == major and kernel[1] <= minor for kernel in map(numbers, build.kernels)
            )
