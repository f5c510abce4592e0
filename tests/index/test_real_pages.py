"""Against a copy of the real index, which ends at torch 2.10.0."""

import re
from urllib.parse import unquote

import pytest

import wslcuda
from tests import servers
from wslcuda.catalog import torch
from wslcuda.index.listing import IndexView
from wslcuda.index.live import LiveIndex
from wslcuda.solve.discovery import Finder

TAGS = {
    "linux-x86_64": "linux.*x86_64",
    "linux-aarch64": "linux.*aarch64",
    "windows-x86_64": "win_amd64",
    "macos-x86_64": "macosx.*x86_64",
    "macos-arm64": "macosx.*arm64",
}


@pytest.fixture(scope="module")
def pages(shared):
    return servers.real_pages(shared)


@pytest.fixture(scope="module")
def mirror(pages):
    with servers.of_pages(pages) as url:
        yield url + "/whl"


def list_captured_builds(platform):
    return [
        build
        for build in torch.load_builds(platform)
        if build.release <= (2, 10, 0) and build.variant != "cu80"
    ]


@pytest.mark.parametrize("platform", torch.PLATFORMS)
def test_every_version_that_can_be_printed_is_a_file_there(pages, platform):
    """Search the plain text, so that the product's own reading of a page proves nothing here."""
    texts = {path: unquote(body.decode()) for path, body in pages.items() if "nightly" not in path}
    assert len(list_captured_builds(platform)) > 25
    for build in list_captured_builds(platform):
        for python in build.pythons:
            tag = "cp" + python.replace(".", "").rstrip("t")
            abi = tag + "t" if python.endswith("t") else f"({tag}m?|none)"
            for project, version in build.list_packages(python).items():
                folder = f"/{build.variant}" if project == "torch" and build.cuda else ""
                name = rf"{project}-{re.escape(version)}-(\d-)?{tag}-{abi}-\w*{TAGS[platform]}"
                file = f"{folder}/{name}"
                assert re.search(file, texts[f"/whl/{build.variant}/{project}/"]), file


@pytest.mark.parametrize("platform", torch.PLATFORMS)
def test_the_pages_hold_nothing_that_the_catalog_lacks(mirror, platform):
    index = LiveIndex(platform)
    for variant in {build.variant for build in list_captured_builds(platform)}:
        view = IndexView(index, f"{mirror}/{variant}", variant, platform)
        assert Finder(view).list_releases(None, torch.load_builds(platform)) == []
        for build in (
            build for build in list_captured_builds(platform) if build.variant == variant
        ):
            assert view.confirm(build) == build


@pytest.mark.parametrize(
    ("settings", "version"),
    [
        ({"gpu": "930M", "driver": "580"}, "2.10.0+cu126"),
        ({"gpu": "5090", "driver": "580"}, "2.10.0+cu130"),
        ({"gpu": "5090", "driver": "572.16", "os": "windows"}, "2.10.0+cu128"),
        ({"gpu": "GH200", "driver": "550", "arch": "aarch64", "cuda": "12.4"}, "2.5.1"),
        ({"cuda": "10.2", "torch": "1.8.0"}, "1.8.0"),
        ({"os": "macos"}, "2.10.0"),
        ({"os": "macos", "arch": "x86_64"}, "2.2.2"),
        ({"cpu": True, "arch": "aarch64", "torch": "1.11"}, "1.11.0"),
    ],
)
def test_picks(mirror, settings, version):
    result = wslcuda.pick(**{"os": "linux", "torch_mirror": mirror, **settings})
    assert result.stack.packages["torch"] == version


@pytest.mark.parametrize(
    ("settings", "suffix"),
    [
        ({"gpu": "1060"}, "+cu126"),
        ({"gpu": "5090", "cuda": "12.8"}, "+cu128"),
        ({"os": "macos"}, ""),
    ],
)
def test_nightlies_of_one_variant_are_found_among_the_others(mirror, settings, suffix):
    result = wslcuda.pick(**{"os": "linux", "torch_mirror": mirror, "nightly": True, **settings})
    assert len(result.stack.packages) == 3
    for version in result.stack.packages.values():
        assert re.fullmatch(r"[\d.]+dev202603\d\d" + re.escape(suffix), version)
    assert any("This nightly is from 2026-03" in warning for warning in result.warnings)
