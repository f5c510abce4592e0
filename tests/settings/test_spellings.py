"""Versions and names as people type them."""

import pytest

from tests.evidence import machine
from tests.solve.solving import solve_request
from wslcuda import UsageError
from wslcuda.catalog import gpus
from wslcuda.settings import sources
from wslcuda.target import Problem

SPELLINGS = {
    "cuda": {
        "12": [12, "12", "cu12", "12.x", "CUDA 12"],
        "11.7": ["cu117", "cuda-11.7", "v11.7.1"],
        "9.2": ["cu92"],
    },
    "torch": {"2": [2, "2.x"], "2.1": ["2.1.*"], "2.0.1": ["v2.0.1"], "any": ["Latest"]},
    "python": {
        "3.10": ["python3.10", "Python 3.10.12", "py310", "cp310", "cpython@3.10"],
        "3.13t": ["python3.13t", "cp313t"],
    },
    "distro": {
        "ubuntu:22.04": [
            "Ubuntu 22.04.3",
            "Ubuntu 22.04.3 LTS",
            "Ubuntu-22.04",
            "ubuntu2204",
            "jammy",
        ],
        "debian:12": ["Debian GNU/Linux 12 (bookworm)", "debian 12.5", "debian:bookworm"],
        "macos:13.5": ["macOS 13.5.1"],
    },
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_means_the_plain_one(name):
    for plain, spellings in SPELLINGS[name].items():
        for typed in spellings:
            assert getattr(sources.gather({name: typed}, verb="pick"), name) == plain, typed


@pytest.mark.parametrize(
    ("name", "typed"),
    [("cuda", "117"), ("torch", "201"), ("python", "python3"), ("python", "python2.7")],
)
def test_what_names_no_version_is_refused(name, typed):
    with pytest.raises(UsageError, match="--" + name):
        sources.gather({name: typed})


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("RTX A6000 Ada", "8.9"),
        ("NVIDIA RTX A4000 Ada Generation", "8.9"),
        ("a2000ada", "8.9"),
        ("RTX A6000", "8.6"),
        ("RTX A4000H", "8.6"),
        ("DGX Spark", "12.1"),
        ("Jetson AGX Orin 64GB", "8.7"),
        ("Thor", "11.0"),
        ("CMP 170HX", "8.0"),
        ("AX800", "8.0"),
    ],
)
def test_gpu_names(name, capability):
    assert gpus.find_by_name(name) == capability


def solve(traits=None, **settings):
    return solve_request(sources.gather(settings), machine(**traits or {})).stack


@pytest.mark.parametrize(
    ("traits", "settings", "series"),
    [
        ({}, {"cuda": "11"}, "11.8"),
        ({}, {"cuda": "12"}, "12.9"),
        ({"driver": "551.61"}, {"cuda": "12"}, "12.4"),
        ({}, {"cuda": "12", "torch": "2.1"}, "12.1"),
        ({}, {"cuda": "11", "torch": "1.13.1+cu116"}, "11.6"),
        ({}, {"cuda": "12", "torch": "none"}, "12.9"),
        ({"toolkits": ["12.4"]}, {"cuda": "12"}, "12.4"),
        ({"toolkits": ["12.4"]}, {"cuda": "12", "upgrade": True}, "12.9"),
        ({"toolkits": ["11.7"], "record": {"cuda": "11.7"}}, {"cuda": "12"}, "12.9"),
    ],
)
def test_a_major_version_is_the_newest_series_that_fits_and_what_is_there_stays(
    traits, settings, series
):
    assert solve(traits, **settings).cuda == series


def test_a_further_toolkit_may_be_a_major_version():
    assert solve(cuda=["11.7", "12"]).extra_toolkits == ["12.9"]


def test_a_major_version_that_cannot_serve_is_refused_with_one_that_can():
    with pytest.raises(Problem) as caught:
        solve({"gpus": ["5090"]}, cuda="11")
    assert caught.value.hint == "Try: wslcuda up --cuda 12.8"
    with pytest.raises(Problem, match="CUDA 19 is unknown"):
        solve(cuda="19")


def test_latest_replaces_an_older_torch_and_2_is_the_newest_2():
    assert sources.gather({"torch": "latest"}).upgrade
    assert solve(cuda="11.7", torch="2").packages["torch"] == "2.0.1+cu117"
    assert solve(cuda="11.7", torch="1").packages["torch"] == "1.13.1+cu117"
