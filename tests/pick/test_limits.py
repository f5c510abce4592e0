"""What pick says of a stack that fits, and yet fails at some work."""

import re

import pytest

from tests.pick.commands import run_pick


def list_warnings(words, about):
    return [warning for warning in run_pick(words).warnings if about in warning]


@pytest.mark.parametrize(
    "words",
    [
        "--cuda 11.7",
        "--cuda 11.6",
        "--torch 1.13.1",
        "--torch 2.0.1+cu117",
        "--torch 2.0.0 --cuda 11.7",
    ],
)
@pytest.mark.parametrize("gpu", ["4090", "L4"])
def test_cuffts_limit_on_ada_comes_with_a_command_that_avoids_it(words, gpu):
    [warning] = list_warnings(f"--os linux --gpu {gpu} {words}", "CUFFT")
    better = re.search("wslcuda pick (.*)", warning)[1]
    assert (run_pick(better).stack.variant, list_warnings(better, "CUFFT")) == ("cu118", [])


def test_other_gpus_get_no_such_warning():
    assert list_warnings("--os linux --gpu 3090 --cuda 11.7", "CUFFT") == []


def test_an_install_by_hand_is_warned_of_what_cudnn_will_miss():
    assert list_warnings("--os wsl2 --gpu 3090 --cuda 11.7", "libcuda.so")
    assert not list_warnings("--os linux --gpu 3090 --cuda 11.7", "libcuda.so")
    assert list_warnings("--os linux --gpu 3090 --cuda 11.8 --torch 2.0.1", "libnvrtc.so")
    assert not list_warnings("--os linux --gpu 3090 --cuda 11.8", "libnvrtc.so")


@pytest.mark.parametrize("name", ["pip", "requirements", "dockerfile"])
def test_a_pip_that_may_misread_the_index_is_upgraded_first(name):
    text = run_pick(f"--os linux --cuda 11.7 --python 3.10 --format {name}").text
    assert text.index("python -m pip install --upgrade pip") < text.index("torch==")


def test_cuda_13_2_has_a_whole_set_for_python_3_10():
    stack = run_pick("--distro ubuntu:22.04 --gpu 4090 --driver 595").stack
    assert stack.packages["torchaudio"] == "2.11.1+cu132"


def test_conda_on_windows_gets_lines_that_powershell_5_reads():
    assert "&&" not in run_pick("--os windows --cuda 12.6 --format conda").text


def test_a_free_threaded_project_says_how_uv_gets_that_python():
    assert (
        "uv python pin 3.14t"
        in run_pick("--os linux --cuda 13.0 --python 3.14t --format pyproject").text
    )
