"""Which installs the resolver accepts, and which parts of a toolkit it takes, by real apt."""

import pytest
from wslcuda.target.apt import apt_resolver, dpkg
from wslcuda.target.apt.apt_get import Apt

from tests.target.apt_root import AptRoot, needs_apt, package
from wslcuda.target import Problem

pytestmark = needs_apt

NVCC = package("cuda-nvcc-11-7")
DRIVER = package("cuda-drivers")
TOOLKIT = package("cuda-toolkit-11-7", "cuda-nvcc-11-7")


@pytest.fixture
def build_resolver(tmp_path, monkeypatch):
    def build(offered, installed=(), avoid=(), versions=None):
        AptRoot(tmp_path, monkeypatch, installed, offered)
        apt = Apt().pin_versions(versions or {})
        return apt_resolver.Resolver(apt, dpkg.observe()["installed"], avoid, versions=versions)

    return build


ACCEPTED = {
    "dependencies, but nothing that is only recommended": (
        {"offered": [package("app", "lib", Recommends="doc"), package("lib"), package("doc")]},
        {"app": "1", "lib": "1"},
    ),
    "a conflict with what the purge removes": (
        {
            "offered": [package("app", Conflicts="old")],
            "installed": [package("old")],
            "avoid": ["old"],
        },
        {"app": "1"},
    ),
    "the locked version beside a newer one": (
        {"offered": [package("app"), package("app", version="2")], "versions": {"app": "1"}},
        {"app": "1"},
    ),
}


@pytest.mark.parametrize(("state", "versions"), ACCEPTED.values(), ids=ACCEPTED)
def test_what_is_installed(build_resolver, state, versions):
    assert build_resolver(**state).require(["app"]) == versions


REFUSED = {
    "a removal": (
        {"offered": [package("app", Conflicts="mine")], "installed": [package("mine")]},
        "apt-cannot-install",
        "it would remove mine",
    ),
    "a removal beside the purge's": (
        {
            "offered": [package("app", Conflicts="old, mine")],
            "installed": [package("old"), package("mine")],
            "avoid": ["old"],
        },
        "apt-cannot-install",
        "it would remove mine",
    ),
    "a driver, as a dependency": (
        {"offered": [package("app", "cuda-drivers"), DRIVER]},
        "apt-cannot-install",
        "it would install the Linux driver cuda-drivers",
    ),
    "the return of what the purge has removed": (
        {"offered": [package("app", "old"), package("old")], "avoid": ["old"]},
        "apt-cannot-install",
        "the purge removes old",
    ),
    "a need for what the purge is about to remove": (
        {"offered": [package("app", "old")], "installed": [package("old")], "avoid": ["old"]},
        "apt-cannot-install",
        "Depends: old",
    ),
    "a dependency that no source has": (
        {"offered": [package("app", "libtinfo5")]},
        "apt-cannot-install",
        "Depends: libtinfo5",
    ),
    "a locked version that is gone": (
        {"offered": [package("app", version="2")], "versions": {"app": "1"}},
        "lock-expired",
        "app 1: apt has 2.",
    ),
    "a downgrade to the locked version": (
        {
            "offered": [package("app")],
            "installed": [package("app", version="2")],
            "versions": {"app": "1"},
        },
        "lock-differs",
        "app is locked at 1, and 2 is installed.",
    ),
}


@pytest.mark.parametrize(("state", "code", "reason"), REFUSED.values(), ids=REFUSED)
def test_what_is_refused(build_resolver, state, code, reason):
    with pytest.raises(Problem) as raised:
        build_resolver(**state).require(["app"])
    assert raised.value.code == code
    assert reason in raised.value.evidence[0]


SELECTIONS = {
    "the whole, where it brings no driver": (
        [package("cuda-11-7", "cuda-toolkit-11-7"), TOOLKIT, NVCC],
        {"packages": ["cuda-11-7"], "left_out": {}},
    ),
    "the toolkit, where the whole brings a driver": (
        [package("cuda-11-7", "cuda-toolkit-11-7, cuda-drivers"), TOOLKIT, NVCC, DRIVER],
        {"packages": ["cuda-toolkit-11-7"], "left_out": {}},
    ),
    "every part but one that needs a driver": (
        [
            package("cuda-toolkit-11-7", "cuda-nvcc-11-7, cuda-demo-suite-11-7"),
            package("cuda-demo-suite-11-7", "cuda-drivers"),
            NVCC,
            DRIVER,
        ],
        {
            "packages": ["cuda-nvcc-11-7"],
            "left_out": {"cuda-demo-suite-11-7": ["needs cuda-drivers, a Linux driver"]},
        },
    ),
    "every part but those that need what the distro has dropped": (
        [
            package("cuda-toolkit-11-7", "cuda-nvcc-11-7, cuda-tools-11-7"),
            package("cuda-tools-11-7", "cuda-gdb-11-7, cuda-nsight-systems-11-7"),
            package("cuda-nsight-systems-11-7", "nsight-systems-2022.1.3"),
            package("nsight-systems-2022.1.3", "libtinfo5"),
            package("cuda-gdb-11-7"),
            NVCC,
        ],
        {
            "packages": ["cuda-gdb-11-7", "cuda-nvcc-11-7"],
            "left_out": {
                "cuda-nsight-systems-11-7": ["needs libtinfo5"],
                "nsight-systems-2022.1.3": ["needs libtinfo5"],
            },
        },
    ),
}


@pytest.mark.parametrize(("offered", "selection"), SELECTIONS.values(), ids=SELECTIONS)
def test_which_parts_of_a_toolkit_are_taken(build_resolver, offered, selection):
    assert apt_resolver.select(build_resolver(offered), "11.7") == selection


def test_a_part_that_would_remove_a_package_is_left_out(build_resolver):
    offered = [
        package("cuda-toolkit-11-7", "cuda-nvcc-11-7, cuda-gdb-11-7"),
        package("cuda-gdb-11-7", Conflicts="gdb"),
        NVCC,
    ]
    assert apt_resolver.select(build_resolver(offered, [package("gdb")]), "11.7") == {
        "packages": ["cuda-nvcc-11-7"],
        "left_out": {"cuda-gdb-11-7": ["it would remove gdb"]},
    }


@pytest.mark.parametrize(
    ("offered", "code"),
    [
        ([package("cuda-toolkit-12-4")], "no-such-cuda-toolkit"),
        ([TOOLKIT, package("cuda-nvcc-11-7", "libgone")], "toolkit-not-installable"),
    ],
)
def test_a_toolkit_without_its_compiler_is_refused(build_resolver, offered, code):
    with pytest.raises(Problem) as raised:
        apt_resolver.select(build_resolver(offered), "11.7")
    assert raised.value.code == code
