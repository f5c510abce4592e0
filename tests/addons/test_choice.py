"""Which wheel, torch or build is chosen, with the real uv and hosts on loopback."""

import base64
import socket

import pytest
from wslcuda.target.base import command_line

import wslcuda
from tests.addons import hosts
from tests.resolve.conftest import pypi  # noqa: F401
from tests.resolve.pypi import MACHINE

TAGS = "cp312-cp312-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl"


@pytest.fixture
def host():
    with hosts.Server() as server:
        yield server


@pytest.fixture
def pick(pypi, host):  # noqa: F811
    usual = {"pypi_mirror": pypi.url + "/simple", "addon_mirror": host.list_mirrors()}
    return lambda with_, **more: wslcuda.pick(**MACHINE | usual | {"with_": with_} | more)


def add_flash_attn(host, torch, version="2.8.3", cuda="12.8"):
    file = f"flash_attn-{version}+cu.{cuda}.torch.{torch}-{TAGS}"
    host.add_to_astral("cu" + cuda.replace(".", ""), file)


def test_without_a_wheel_it_is_built_for_the_newest_torch(pick):
    result = pick("flash-attn")
    assert result.stack.builds == ["flash-attn"]
    assert result.stack.packages["torch"] == pick("six").stack.packages["torch"]


def test_only_a_wheel_for_this_torch_saves_the_build(pick, host):
    add_flash_attn(host, "2.10")
    assert pick("flash-attn", torch="2.8.0", cuda="12.8").stack.builds == ["flash-attn"]
    assert pick("flash-attn", torch="2.10.0", cuda="12.8").stack.builds == []
    assert pick("flash-attn", torch="2.10.0", cuda="12.8", build="always").stack.builds


def test_a_release_on_github_is_found_by_its_name(pick, host):
    file = "flash_attn-2.8.3+cu12torch2.8cxx11abiTRUE-cp312-cp312-linux_x86_64.whl"
    host.files[f"/github/Dao-AILab/flash-attention/releases/download/v2.8.3/{file}"] = b"PK"
    assert pick("flash-attn", torch="2.8.0", cuda="12.8").stack.builds == []


def test_an_older_torch_is_taken_for_a_wheel_and_that_is_said(pick, host):
    for torch in ("2.11", "2.12"):
        add_flash_attn(host, torch, cuda="13.0")
    result = pick("flash-attn")
    assert (result.stack.packages["torch"][:5], result.stack.builds) == ("2.12.", [])
    assert any("so that flash-attn can come prebuilt" in text for text in result.warnings)


@pytest.mark.parametrize("line", ["torch>=2.13", "torch==2.13.0"])
def test_a_torch_that_a_line_asks_for_stays(pick, host, line):
    add_flash_attn(host, "2.12", cuda="13.0")
    assert pick(["flash-attn", line]).stack.builds == ["flash-attn"]


def test_a_torch_of_over_a_year_ago_is_too_old(pick, host):
    add_flash_attn(host, "2.8")
    assert pick("flash-attn").stack.builds == ["flash-attn"]


def test_a_short_build_is_worth_no_older_torch(pick, host):
    file = "torch_scatter-2.1.2+pt212cu130-cp312-cp312-linux_x86_64.whl"
    host.add_to_page("/pyg/torch-2.12.0+cu130.html", file)
    assert pick("torch-scatter").stack.builds == ["torch-scatter"]
    assert pick("torch-scatter", build="never").stack.packages["torch"][:5] == "2.12."


def test_an_older_version_is_taken_for_a_wheel_unless_a_line_forbids(pick, host):
    add_flash_attn(host, "2.8", "2.7.4.post1")
    stack = pick("flash-attn", torch="2.8.0", cuda="12.8").stack
    assert (stack.resolved["flash-attn"], stack.builds) == ("2.7.4.post1", [])
    assert pick("flash-attn>=2.8", torch="2.8.0", cuda="12.8").stack.builds == ["flash-attn"]


def test_one_persons_index_is_used_only_where_it_is_named(pick, host):
    file = "flash_attn-2.8.3+pt2.8.0cu128-cp312-cp312-linux_x86_64.whl"
    host.add_to_page("/mine/flash-attn/", file)
    fixed = {"torch": "2.8.0", "cuda": "12.8"}
    assert pick("flash-attn", **fixed).stack.builds == ["flash-attn"]
    named = ["none", f"EXTRA={host.url.replace('//', '//me:s3cret@')}/mine"]
    result = pick("flash-attn", **fixed, addon_mirror=named)
    assert result.stack.builds == []
    assert host.asked[-1][1] == "Basic " + base64.b64encode(b"me:s3cret").decode()
    assert "s3cret" not in repr(result)


def test_a_silent_host_is_one_warning_and_a_build(pick):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        mirror = f"astral=http://127.0.0.1:{unheard.getsockname()[1]}"
        result = pick("flash-attn", addon_mirror=["none", mirror])
    assert result.stack.builds == ["flash-attn"]
    assert sum("could be listed at Astral" in text for text in result.warnings) == 1


def test_what_pypi_lacks_comes_prebuilt_or_is_refused_with_its_repository(pick, host):
    fixed = {"torch": "2.8.0", "cuda": "12.8"}
    error = pick("detectron2", **fixed).error
    assert error.code == "no-prebuilt-wheel"
    assert "git+https://github.com/facebookresearch/detectron2" in error.hint
    host.add_to_astral("cu128", f"detectron2-0.6+cu.12.8.torch.2.8-{TAGS}")
    assert pick("detectron2", **fixed).stack.resolved["detectron2"] == "0.6"


@pytest.mark.parametrize(
    ("line", "gpu", "instead"),
    [
        ("flash-attn", "T4", "'flash-attn<2'"),
        ("git+https://github.com/Dao-AILab/flash-attention.git@main", "T4", "scaled_dot"),
        ("flash-attn-3", "RTX 5090", "flash-attn 2"),
        ("vllm", "GTX 1080", "llama-cpp-python"),
    ],
)
def test_what_cannot_run_on_the_gpu_is_refused_before_any_host_is_asked(
    pick, host, line, gpu, instead
):
    error = pick(line, gpu=gpu).error
    assert (error.code, host.asked) == ("addon-unsupported-gpu", [])
    assert instead in error.hint


def test_xformers_keeps_its_attention_unless_a_later_one_is_asked_for(pick):
    assert pick("xformers", torch="2.10.0", cuda="12.8").stack.resolved["xformers"] == "0.0.35"
    assert pick("xformers>0.0.35", torch_mirror="pypi").stack.resolved["xformers"] == "0.0.36"


@pytest.mark.parametrize("given", ["http://127.0.0.1/x", "nobody=http://127.0.0.1", "pyg="])
def test_a_mirror_has_to_name_its_host(given):
    with pytest.raises(wslcuda.UsageError, match="HOST is one of"):
        wslcuda.pick(**MACHINE, addon_mirror=given)


def test_the_logins_of_several_mirrors_leave_the_arguments():
    given = ["--addon-mirror", "pyg=http://a:b@x/1", "--addon-mirror=meta=http://c:d@x/2"]
    plain, variables = command_line.split_logins(given)
    assert "@" not in "".join(plain)
    assert variables == {"WSLCUDA_ADDON_MIRROR": "pyg=http://a:b@x/1 meta=http://c:d@x/2"}


def test_pypis_xformers_gets_its_cuda_or_else_is_not_taken(pick):
    assert pick("xformers", torch_mirror="pypi").stack.cuda.startswith("12.")
    held = pick("xformers", torch="2.14.0", cuda="13.0")
    assert held.stack.builds == ["xformers"]
    assert any("needs CUDA 12, so for torch" in warning for warning in held.warnings)


def test_the_commands_to_paste_name_the_wheel_or_build_against_torch(pick, host):
    fixed = {"torch": "2.8.0", "cuda": "12.8"}
    assert pick("flash-attn", **fixed).text.endswith("--no-build-isolation flash-attn==2.8.3")
    add_flash_attn(host, "2.8")
    assert f"pip install {host.url}/artifacts/flash_attn-2.8.3" in pick("flash-attn", **fixed).text
