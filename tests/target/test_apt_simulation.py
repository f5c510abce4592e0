"""The plan's simulation of the toolkits and build dependencies, by real apt in a sandbox."""

import pytest
from wslcuda.target.apt import apt_sandbox, dpkg
from wslcuda.target.nvidia import apt_simulation, repository, system_facts

from tests.evidence import host
from tests.target.apt_root import AptRoot, needs_apt, package

pytestmark = needs_apt

OFFERED = [
    package("cuda-toolkit-11-7", "cuda-nvcc-11-7"),
    package("cuda-toolkit-11-8", "cuda-nvcc-11-8"),
    package("cuda-nvcc-11-7"),
    package("cuda-nvcc-11-8"),
    package("g++-11", "libc6-dev"),
    package("libc6-dev"),
    package("zlib1g-dev", "libc6-dev"),
]


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    AptRoot(tmp_path, monkeypatch, offered=OFFERED)
    monkeypatch.setattr(system_facts, "observe", lambda: host() | {"dpkg": dpkg.observe()})
    # Without this machine's own lists, which are large.
    monkeypatch.setattr(apt_sandbox.Sandbox, "update", lambda sandbox: sandbox.apt.update())

    def run(every_series, repositories=(), installer=None, build_deps=()):
        return apt_simulation.simulate(
            every_series, repositories, installer, [], [], build_deps, {}, {}
        )

    return run


def test_a_package_counts_for_the_first_install_that_needs_it(simulate):
    result = simulate(["11.7", "11.8"], build_deps=["zlib1g-dev"])
    assert result["complaints"] == []
    assert result["11.7"]["install"] == ["cuda-toolkit-11-7", "g++-11"]
    assert result["11.8"]["install"] == ["cuda-toolkit-11-8"]
    assert [sorted(result[name]["versions"]) for name in ("11.7", "11.8", "build_deps")] == [
        ["cuda-nvcc-11-7", "cuda-toolkit-11-7", "g++-11", "libc6-dev"],
        ["cuda-nvcc-11-8", "cuda-toolkit-11-8"],
        ["zlib1g-dev"],
    ]


def test_the_parts_of_an_installer_that_is_yet_to_be_downloaded_stay_open(simulate, tmp_path):
    (tmp_path / "installer.deb").write_bytes(bytes(7))
    installer = {"source": (tmp_path / "installer.deb").as_uri(), "sha256": None}
    repositories = repository.resolve_all(host(), ["11.6"], is_first_local=True)
    result = simulate(["11.6"], repositories, installer)
    sizes = {"versions": {}, "download_bytes": 7, "disk_bytes": 7}
    assert result["installer"] == sizes | {"is_unseen": True}
    assert result["11.6"]["selection"] is None
    assert result["11.6"]["install"] == ["cuda-toolkit-11-6", "g++-11"]
