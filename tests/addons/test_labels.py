"""Which wheels fit by their names. Each label is of a kind that its host has published."""

import pytest
from wslcuda.target.addons import known, labels, listing

from tests.addons import hosts

HERE = {
    "torch": "2.8.0+cu128",
    "cuda": "12.8",
    "python": "3.12",
    "arch": "x86_64",
    "glibc": "2.31",
    "is_cxx11": True,
}


def fits(version, tags="cp312-cp312-linux_x86_64", name="x", **here):
    return labels.fits(labels.parse(f"{name}-{version}-{tags}.whl"), HERE | here)


@pytest.mark.parametrize(
    "label",
    [
        "cu12torch2.8cxx11abiTRUE",
        "cu12.8torch2.8.0cxx11abiTRUE",
        "cu.12.8.torch.2.8",
        "cu126torch2.8",
        "pt28cu128",
        "pt2.8.0cu128",
        "d3adb33pt2.8.0cu126",
    ],
)
def test_a_label_fits_its_own_torch_and_cuda_major_alone(label):
    assert fits("1+" + label)
    assert not fits("1+" + label, torch="2.9.0")
    assert not fits("1+" + label, cuda="13.0")


def test_torch_2_10_is_not_2_1():
    assert fits("1+pt210cu128", torch="2.10.0")
    assert not fits("1+pt210cu128", torch="2.1.0")
    assert not fits("1+cu12torch2.1", torch="2.10.0")


@pytest.mark.parametrize("label", ["pt28cpu", "rocm6.4", "cu12torch2.8cxx11abiFALSE"])
def test_another_kind_of_build_never_fits(label):
    assert not fits("1+" + label)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("cp39-abi3-manylinux2014_x86_64", True),
        ("py3-none-any", True),
        ("cp313-abi3-linux_x86_64", False),
        ("cp311-cp311-linux_x86_64", False),
        ("cp312-cp312-manylinux_2_35_x86_64", False),
        ("cp312-cp312-linux_aarch64", False),
        ("cp312-cp312-win_amd64", False),
    ],
)
def test_the_tags_have_to_fit_too(tags, expected):
    assert fits("1", tags) is expected


@pytest.mark.parametrize(
    ("torch", "cuda", "expected"),
    [("2.5.1", "12.4", False), ("2.6.0", "12.4", False), ("2.6.0", "12.6", True)],
)
def test_the_abi_changed_within_torch_2_6(torch, cuda, expected):
    assert labels.has_cxx11_abi(torch, cuda, "x86_64") is expected


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("git+https://github.com/facebookresearch/detectron2.git@v0.6", "detectron2"),
        ("git+https://example.org/fork/Flash-Attention#subdirectory=hopper", "flash-attn-3"),
        ("git+https://github.com/Dao-AILab/flash-attention#subdirectory=csrc/rotary", None),
        ("git+https://github.com/someone/not-mamba", None),
    ],
)
def test_a_repository_tells_its_addon(url, name):
    assert known.find_by_url(url) == name


def test_a_page_gives_its_best_wheel_first_and_no_file_of_this_machine():
    with hosts.Server() as host:
        for version in ("1.9+pt28cu128", "1.10+pt28cu126", "1.10+pt28cu128", "2.0rc1+pt28cu128"):
            host.add_to_page("/x/", f"x-{version}-py3-none-any.whl")
        host.files["/x/"] += b'<a href="file:///tmp/x-9-py3-none-any.whl">'
        links = listing.fetch(host.url + "/x/")["links"]
    versions = [wheel["version"] for wheel in listing.select_fitting(links, "pyg", "x", HERE)]
    assert versions == ["1.10+pt28cu128", "1.10+pt28cu126", "1.9+pt28cu128", "2.0rc1+pt28cu128"]


def test_a_missing_page_is_no_failure_and_a_broken_one_is():
    with hosts.Server() as host:
        host.files |= {"/broken/": b'{"files": 3}', "/a.whl": b"<html>Log in"}
        pages = listing.fetch_all([host.url + path for path in ("/none/", "/a.whl", "/broken/")])
    assert [bool(page["failure"]) for page in pages.values()] == [False, False, True]
    assert not any(page["links"] for page in pages.values())
