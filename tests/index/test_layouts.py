"""Mirrors in other layouts than PyTorch's own, and wheels for several Pythons."""

import json

import pytest

import wslcuda
from tests import servers
from tests.index.test_solving import ANY_PYTHON, LINUX, build_pages, pick
from tests.solve.solving import catch_refusal, solve
from wslcuda.catalog import python_tags
from wslcuda.index.live import LiveIndex

FILES = {
    name: f"{name}-{version}+cu117-cp310-cp310-linux_x86_64.whl"
    for name, version in (("torch", "2.0.1"), ("torchvision", "0.15.2"), ("torchaudio", "2.0.2"))
}


def build_project_pages(folder):
    return {f"{folder}/{name}/": servers.page(file) for name, file in FILES.items()}


@pytest.mark.parametrize(
    ("pages", "words"),
    [
        (build_project_pages("/m/cu117"), "--index-url {}/m/cu117"),
        (build_project_pages("/m"), "--index-url {}/m"),
        ({"/m/cu117/": servers.page(*FILES.values())}, "--find-links {}/m/cu117/"),
        ({"/m/": servers.page(*FILES.values())}, "--find-links {}/m/"),
    ],
)
def test_each_layout_gives_the_set_and_a_command_for_it(pages, words):
    with servers.of_pages(pages) as url:
        result = wslcuda.pick(os="linux", cuda="11.7", python="3.10", torch_mirror=url + "/m")
    assert result.stack.packages["torchaudio"] == "2.0.2+cu117"
    assert result.text.endswith(words.format(url))


def test_a_companion_that_the_catalog_has_only_guessed_is_taken_from_the_index():
    audio = f"2.11.7+cu132-{ANY_PYTHON}"
    pages = build_pages(
        "cu132",
        {"torchaudio-" + audio: ">=2.11"},
        torch=[f"2.14.1+cu132-{LINUX}"],
        torchvision=[f"0.29.1+cu132-{LINUX}"],
        torchaudio=[audio],
    )
    assert pick(pages, cuda="13.2").stack.packages["torchaudio"] == "2.11.7+cu132"


@pytest.mark.parametrize(
    ("tag", "admitted"),
    [
        ("cp312-abi3", "3.12 3.13"),
        ("py38-none", "3.11 3.12 3.13 3.13t"),
        ("py312-none", "3.12 3.13 3.13t"),
        ("cp311-none", "3.11"),
        ("cp313-cp313t", "3.13t"),
        ("py2-none", ""),
    ],
)
def test_which_pythons_a_tag_admits(tag, admitted):
    pythons = ["3.11", "3.12", "3.13", "3.13t"]
    assert [
        python for python in pythons if python_tags.is_compatible([tag], python)
    ] == admitted.split()


def test_a_wheel_for_several_pythons_is_held_against_the_one_chosen():
    newer = "/w/x-1-cp311-abi3-linux_x86_64.whl"
    assert catch_refusal(wheel=newer, python="3.10").code == "no-wheel-for-python"
    assert solve(wheel=newer, cuda="11.7").stack.python == "3.11"
    assert solve(wheel="/w/x-1-py38-none-any.whl", cuda="11.7").stack.python == "3.10"


def test_a_mac_finds_its_pythons_in_uvs_list():
    entry = {"name": "cpython", "os": "darwin", "arch": {"family": "aarch64"}, "major": 3}
    with servers.of_pages({"/p": json.dumps({"a": entry | {"minor": 12}}).encode()}) as url:
        assert LiveIndex("macos-arm64", url + "/p").list_python_downloads() == ["3.12"]
