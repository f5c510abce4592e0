import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wslcuda.target.base.system import parse_version

from tests import evidence
from tests.evidence import HOME, environment, machine
from tests.solve.solving import catch_refusal, solve, solve_request
from wslcuda.catalog import cuda, torch
from wslcuda.cli import up
from wslcuda.components import verify
from wslcuda.components.base import DesiredState
from wslcuda.machine import model
from wslcuda.settings import sources
from wslcuda.settings.request import list_settings
from wslcuda.solve import advice
from wslcuda.target import Problem

SET_117 = {"torch": "2.0.1+cu117", "torchvision": "0.15.2+cu117", "torchaudio": "2.0.2+cu117"}
OLD_117 = {"torch": "1.13.1+cu117", "torchvision": "0.14.1+cu117", "torchaudio": "0.13.1+cu117"}
NIGHTLY = {"torch": "2.1.0.dev20230401+cu117", "torchvision": "0.16.0.dev20230401+cu117"}


def parse_settings(hint):
    parsed = up.command.make_context("up", shlex.split(hint.partition("wslcuda up")[2])).params
    return {name: parsed[name] for name in list_settings("up")}


def test_the_main_job():
    solution = solve(machine(), cuda="11.7")
    assert solution.stack.packages == SET_117
    assert (solution.stack.python, solution.stack.variant) == ("3.10", "cu117")
    assert solution.stack.index_url == "https://download.pytorch.org/whl/cu117"
    assert solution.stack.venv == HOME + "/.venvs/cuda-11.7"
    assert solution.arch_list == ["8.6"]
    assert {"pip", "ninja", "numpy<2", "setuptools<70"} <= set(solution.extras)
    [warning] = solution.warnings
    assert warning.endswith("To avoid that, use: wslcuda up --cuda 11.8")
    assert solve(machine(gpus=["3080"]), cuda="11.7").warnings == []


def test_no_other_stack_is_suggested_from_a_bundle():
    solution = solve(machine(), cuda="11.7", bundle="stack.tar")
    [warning] = solution.warnings
    assert warning.endswith("11.8 fixes it.")
    assert advice.format_rootless_command(solution) is None
    refusal = catch_refusal(machine(gpus=["H100"]), cuda="11.7", bundle="stack.tar")
    assert "bundle --from FILE" in refusal.hint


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
    assert not [extra for extra in solve(machine(), cuda="12.4").extras if "<" in extra]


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
        (
            {"gpus": ["1060"]},
            {"cuda": "10.2", "rootless": True},
            "no-such-cuda-toolkit",
            "--rootless",
        ),
        ({"gpus": []}, {"cuda": "11.7"}, "no-gpu", "up --cuda 11.7 --gpu A100"),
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
    problem = catch_refusal(machine(**traits), **settings)
    assert problem.code == code
    assert problem.hint.endswith(hint)


def test_under_wsl_the_windows_minimum_counts():
    assert solve(machine(driver="525.89", wsl=None), cuda="12.1").stack.variant == "cu121"
    assert catch_refusal(machine(driver="525.89"), cuda="12.1").code == "driver-too-old"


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
            {name: torch.strip_variant(version) for name, version in SET_117.items()},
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


def test_a_toolkit_that_is_here_stays_and_the_newer_stack_is_named():
    solution = solve(machine(toolkits=["12.1"]))
    assert "With --cuda 13.2, torch 2.14.1+cu132 would fit." in solution.warnings[-1]
    assert solve(machine(toolkits=["11.7"], gpus=["H100"])).stack.cuda == "13.2"


def test_a_default_environment_outlives_a_lost_record():
    assert solve(machine(environments=[environment(**OLD_117)])).stack.packages == OLD_117


@pytest.mark.parametrize(
    ("traits", "settings", "series", "version"),
    [
        # Only newer distros have CUDA 13.
        ({"distro": "ubuntu:20.04", "wsl": None}, {"python": "3.12"}, "12.6", "2.14.1+cu126"),
        # Its glibc clashes with the headers of 13.0.
        ({"distro": "ubuntu:26.04"}, {"torch": "2.9.1"}, "13.2", "2.9.1+cu130"),
        # Its apt rejects the key of wsl-ubuntu, the only repository with 13.0.
        ({"distro": "debian:13"}, {"torch": "2.9.1"}, "13.1", "2.9.1+cu130"),
        # No gcc here is old enough for the nvcc of 11.3.
        ({"distro": "debian:12", "driver": "466.77"}, {"torch": "1.11"}, "11.4", "1.11.0+cu113"),
        ({"gpus": ["1060"]}, {"torch": "none"}, "12.9", None),
    ],
)
def test_the_toolkit_is_one_that_the_distro_can_install(traits, settings, series, version):
    host = machine(**{"gpus": ["3080"], **traits})
    stack = solve(host, **settings).stack
    assert (stack.cuda, stack.packages.get("torch")) == (series, version)
    assert solve(host, cuda=series, **settings).stack == stack


def test_mixed_gpus_get_one_environment_each_and_only_that_gpu_is_checked():
    host = machine(gpus=["5090", "1060"], wsl=None)
    problem = catch_refusal(host)
    assert problem.code == "mixed-gpus"
    _, *commands = problem.hint.splitlines()
    assert commands == ["wslcuda up --cuda 13.2 --gpu sm_120", "wslcuda up --cuda 12.6 --gpu sm_61"]
    for device, command in enumerate(commands):
        request = sources.gather(parse_settings(command))
        narrowed = model.apply_overrides(host, request)
        solution = solve_request(request, narrowed)
        assert verify.build_variables(DesiredState(solution, narrowed))["verify"]["devices"] == [
            device
        ]
        assert f"CUDA_VISIBLE_DEVICES={device}." in solution.warnings[0]


def test_a_driver_that_nothing_fits_gets_the_version_to_update_to():
    hint = catch_refusal(machine(gpus=["5090"], driver="516.01")).hint
    assert hint == "Update the Windows driver to 570 or later, then try: wslcuda up"


def list_outcomes(traits, **settings):
    """Return the stack with its machine; after a refusal, those of each suggested command."""
    host = machine(**traits)
    try:
        stack = solve(host, **settings).stack
    except Problem as problem:
        hint = problem.hint
    else:
        assert settings["cuda"] in (None, stack.cuda)
        return [(stack, host)]
    if updated := re.match(r"Update .* to (\S+)", hint):
        host = machine(**traits | {"driver": updated[1] + ".0"})
    answers = []
    for command in re.findall("wslcuda up.*", hint):
        request = sources.gather(parse_settings(command))
        narrowed = model.apply_overrides(host, request)
        answers.append((solve_request(request, narrowed).stack, narrowed))
    assert answers or "pick --cpu" in hint
    return answers


@given(
    distro=st.sampled_from(sorted(evidence.DISTROS)),
    wsl=st.sampled_from([2, None]),
    gpus=st.lists(st.sampled_from(sorted(evidence.GPUS)), min_size=1, max_size=2),
    driver=st.sampled_from(["472.12", "516.01", "537.13", "576.02", "596.21", "621.01"]),
    series=st.none() | st.sampled_from(list(cuda.load_releases())),
    version=st.sampled_from([None, None, "none", "1.13.1", "2.7.1"]),
    python=st.sampled_from([None, None, "3.9", "3.13"]),
)
def test_each_stack_of_up_fits_and_each_suggestion_resolves(
    distro, wsl, gpus, driver, series, version, python
):
    answers = list_outcomes(
        {"distro": distro, "wsl": wsl, "gpus": gpus, "driver": driver},
        cuda=series,
        torch=version,
        python=python,
    )
    for stack, host in answers:
        release = cuda.load_releases()[stack.cuda]
        least = release.windows_driver if wsl else release.linux_driver
        assert parse_version(host.driver.version) >= parse_version(least)
        assert all(cuda.find_best_target(release.targets, gpu.capability) for gpu in host.gpus)
        for build in torch.load_builds("linux-x86_64"):
            if (build.torch, build.variant) == (stack.packages.get("torch"), stack.variant):
                assert stack.python in build.pythons
                assert parse_version(build.cuda)[0] == parse_version(stack.cuda)[0]
                assert all(
                    cuda.find_best_target(build.kernels, gpu.capability) for gpu in host.gpus
                )


@pytest.mark.parametrize(
    ("release", "settings", "variant", "accepts_limits"),
    [
        ("2.0.1", {}, "cu118", True),
        ("2.0.1", {"cuda": "11.7"}, "cu117", True),
        ("1.13.1", {}, "cu117", False),
        ("1.13.1", {"cuda": "11.7"}, "cu117", True),
    ],
)
def test_only_a_typed_cuda_keeps_a_known_limit(
    release, settings, variant, accepts_limits, tmp_path
):
    (tmp_path / "e.yml").write_text(f"dependencies: [pytorch={release}, pytorch-cuda=11.7]")
    host = machine()
    solution = solve(host, requirement="e.yml", **settings)
    variables = verify.build_variables(DesiredState(solution, host))["verify"]
    assert (solution.stack.variant, variables.get("accepts_limits", True)) == (
        variant,
        accepts_limits,
    )


def test_up_says_so_where_it_chooses_for_no_gpu():
    assert "Name a GPU with --gpu" in "".join(solve(machine(gpus=[]), no_gpu_check=True).warnings)
