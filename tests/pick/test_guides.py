"""Each install command of five well-known guides, by guide and line, as a wslcuda command.

It works, or is refused with a replacement that does.
"""

import re

import pytest

from tests import servers
from tests.components.goals import build_roles
from tests.evidence import machine
from tests.pick.commands import list_suggestions, run_pick

WINDOWS, ZIP = "--os windows", "--os windows --format libtorch"
WSL = "--os wsl2 --distro ubuntu:20.04 --gpu rtx3080"
WORKS = {
    "000:1": (f"{WINDOWS} --cuda 10.2 --format conda", "pytorch==1.10.2"),
    "000:3": (
        f"{WINDOWS} --cuda 11.1 --format conda",
        "cudatoolkit=11.1 -c pytorch -c conda-forge",
    ),
    "000:5": (f"{WINDOWS} --cpu --format conda", "torch==2.16.0+cpu"),
    "000:6": (
        f"{WINDOWS} --torch 1.8.0+cu102",
        "torch==1.8.0 torchvision==0.9.0 torchaudio==0.8.0",
    ),
    "000:7": (f"{WINDOWS} --torch 1.8.0+cu111", "torch==1.8.0+cu111 torchvision==0.9.0+cu111"),
    "000:8": (f"{WINDOWS} --torch 1.8.0+cpu", "torch==1.8.0+cpu torchvision==0.9.0+cpu"),
    "000:10": (f"{ZIP} --torch 1.8.0+cu102", "cu102/libtorch-win-shared-with-deps-1.8.0.zip"),
    "000:12": (f"{ZIP} --torch 1.8.0+cu102 --libtorch-debug", "deps-debug-1.8.0.zip"),
    "000:14": (f"{ZIP} --torch 1.8.0+cu111", "deps-1.8.0%2Bcu111.zip"),
    "000:16": (f"{ZIP} --torch 1.8.0+cu111 --libtorch-debug", "deps-debug-1.8.0%2Bcu111.zip"),
    "000:18": (f"{ZIP} --torch 1.8.0+cpu", "deps-1.8.0%2Bcpu.zip"),
    "000:20": (f"{ZIP} --torch 1.8.0+cpu --libtorch-debug", "deps-debug-1.8.0%2Bcpu.zip"),
    "000:31": (f"{ZIP} --cpu --nightly", "nightly/cpu/libtorch-win-shared-with-deps-latest.zip"),
    "001:11": ("--os wsl2 --torch 1.4.0 --cuda 10.1", "torch==1.4.0 torchvision==0.5.0"),
    "001:14": ("--os wsl2 --torch 1.4.0 --cuda 10.1 --format conda", "cudatoolkit=10.1 -c pytorch"),
    "001:48 001:50": (f"{WSL} --cuda 11.7 --torch 1.11.0", "torch==1.11.0+cu115"),
    # The wheel brings its own cuDNN.
    "001:123": ("--os wsl2 --cuda 10.2", "torch==1.12.1+cu102"),
    "001:132 001:136": (f"{WINDOWS} --cuda 11.7 --format conda", "pytorch-cuda=11.7"),
    "001:143": ("--os macos --nightly --torch-mirror MIRROR", "torch==2.17.0.dev20261223 "),
    "002:15 002:17": (f"{WINDOWS} --torch 1.0.1 --python 3.6 --cuda 9.0", "torch==1.0.1 "),
    "003:6": (f"{WINDOWS} --gpu 930M --format conda", "torch==2.14.1+cu126"),
    "003:8": (f"{WINDOWS} --gpu 930M --torch 1.0.0+cu90 --python 3.6", "torch==1.0.0 "),
    "003:9": (f"{WINDOWS} --gpu 930M --python 3.6", "torchvision==0.11.3+cu"),
    "003:27": (f"{WINDOWS} --cpu --python 3.6 --format conda", "cpuonly"),
    "003:33": (f"{WINDOWS} --cuda 9.0 --python 3.6", "torch==1.1.0 "),
    "003:36 003:66": (f"{WINDOWS} --gpu 930M", "torch==2.14.1+cu126"),
    "004:64 004:125": (f"{WINDOWS} --cuda 12.1 --python 3.11", "torch==2.5.1+cu121"),
    "004:141 004:151": (f"{WINDOWS} --cuda 11.8 --python 3.11", "torch==2.7.1+cu118"),
}
NIGHTLY = "--nightly --torch-mirror MIRROR"
REFUSED = {
    "000:23": (f"{ZIP} --cuda 10.2 --nightly", "deps-1.10.2%2Bcu102.zip"),
    "000:25": (f"{ZIP} --cuda 10.2 --nightly --libtorch-debug", "debug-1.10.2%2Bcu102.zip"),
    "000:27": (f"{ZIP} --cuda 11.1 --nightly", "%2Bcu111.zip"),
    "000:29": (f"{ZIP} --cuda 11.1 --nightly --libtorch-debug", "%2Bcu111.zip"),
    "000:33": (f"{ZIP} --cpu --nightly --libtorch-debug", "debug-2.12.0%2Bcpu.zip"),
    "001:65 001:97": (
        f"{WSL} --torch 1.13.0.dev20220524+cu116 --torch-mirror MIRROR",
        "1.13.1+cu116",
    ),
    "001:134": (f"{WINDOWS} --cuda 11.7 {NIGHTLY} --format conda", "2.0.1+cu117"),
    "001:138 001:139": (
        f"{WINDOWS} --python 3.8 --torch 1.13.0.dev20220612+cu116 --torch-mirror MIRROR",
        "torch==1.13.1+cu116 torchvision==0.14.1+cu116",
    ),
    "001:145 001:146 001:147": (
        "--os macos --python 3.8 --torch 1.13.0.dev20220612 --torch-mirror MIRROR",
        "torch==2.4.1 ",
    ),
    "003:30": (f"{WINDOWS} --torch 0.3.1 --python 3.6", "torch==0.4.1 "),
    "004:142 004:152 004:166 004:173": (
        f"{WINDOWS} --cuda 12.1 --python 3.11 {NIGHTLY}",
        "2.5.1+cu121",
    ),
}
# What apt is asked for, and the series that `up` is asked for in its place.
TOOLKITS = {
    "001:40 001:41": "11.7",
    "001:43": "11.0",
    "001:59 001:94": "11.6",
    "001:121 001:122": "10.2",
}
HEADERS = "001:46 001:60 001:62 001:63 001:95"
# They install nothing of CUDA's or torch's, or are prose.
NO_INSTALL = "003:3 003:50"


@pytest.fixture(scope="module")
def mirror():
    """As the public index is now: with these releases, and without the guides' nightlies."""
    files = {
        "cu116": [("1.13.1+cu116", "0.14.1+cu116", 8)],
        "cu117": [("2.0.1+cu117", "0.15.2+cu117", 11)],
        "cu121": [("2.5.1+cu121", "0.20.1+cu121", 11)],
        "cpu": [("2.4.1", "0.19.1", 8)],
        "nightly/cpu": [("2.17.0.dev20261223", "0.30.0.dev20261223", 12)],
    }
    pages = {
        f"/whl/{folder}/{project}/": servers.page(
            *(
                f"{project}-{versions[column]}-cp3{minor}-cp3{minor}-{tag}.whl"
                for *versions, minor in sets
                for tag in ("linux_x86_64", "win_amd64", "macosx_11_0_arm64")
            )
        )
        for folder, sets in files.items()
        for column, project in enumerate(("torch", "torchvision"))
    }
    with servers.of_pages(pages) as url:
        yield url + "/whl"


@pytest.mark.parametrize("lines", WORKS)
def test_it_works(lines, mirror):
    words, expected = WORKS[lines]
    assert expected in run_pick(words.replace("MIRROR", mirror)).text


@pytest.mark.parametrize("lines", REFUSED)
def test_it_is_refused_with_its_replacement(lines, mirror):
    words, expected = REFUSED[lines]
    [replacement] = list_suggestions(run_pick(words.replace("MIRROR", mirror)))
    assert expected in run_pick(replacement).text


@pytest.mark.parametrize("series", TOOLKITS.values())
def test_up_installs_the_toolkit_and_the_headers(series):
    host = machine(distro="ubuntu:20.04", gpus=["1060"])
    roles = build_roles(host, cuda=series)
    assert (roles["cuda_toolkit"]["version"], "build_deps" in roles) == (series, True)


def test_no_install_command_is_left_out(shared):
    covered = " ".join([*WORKS, *REFUSED, *TOOLKITS, HEADERS, NO_INSTALL]).split()
    command = re.compile(r"(pip3?|conda|apt(-get)?( -\S+)*) install |\.zip$|/whl/")
    found = {
        f"{path.name[:3]}:{number}"
        for path in (shared / "guides").iterdir()
        for number, line in enumerate(path.read_text().split("\n"), 1)
        if command.search(line.rstrip())
    }
    assert len(found) > 60
    assert found - set(covered) == set()
