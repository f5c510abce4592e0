"""NVIDIA's local installers, with each style of key."""

import pytest

from tests.lab import faults
from tests.lab.states import state
from tests.recipes import recipe
from tests.scenarios import common
from tests.scenarios.cli import items, refused, results, settled, system_state, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

FILE = "cuda-repo-wsl-ubuntu-11-6-local_11.6.0-1_amd64.deb"


@pytest.fixture
def host(start):
    started = start(common.on_path)
    started.run(f"cp /lab/cuda/11.6.0/local_installers/{FILE} .")
    return started


def requests(host, pattern):
    return [line for line in host.root("cat /var/log/lab-requests").splitlines() if pattern in line]


def test_a_wrong_file_is_refused_before_any_change(host):
    host.run(f"head -c 20000 {FILE} > cut.deb; cp {FILE} other.deb; echo '<html>' > page.deb")
    refused(
        host, f"up --yes --local-installer {FILE} --local-installer-sha256 {'0' * 64}", "wrong-hash"
    )
    for words in ("cut.deb --cuda 11.6", "other.deb --cuda 11.7", "page.deb --cuda 11.6"):
        refused(host, f"up --yes --local-installer {words}", "bad-installer")
    refused(host, "up --yes --cuda 11.8 --torch none --local-installer", "no-such-file")


def test_a_file_with_the_retired_key_needs_no_server_and_no_global_trust(host):
    before, asked = system_state(host), requests(host, "/cuda/")
    report = settled(host, recipe("Use a local installer's file"))
    assert (report["stack"]["cuda"], results(report)["nvcc compiles"]) == ("11.6", "passed")
    assert "cuda-compiler-11-6" in items(report, "install")
    assert wslcuda(host, "up")["steps"] == []
    assert requests(host, "/cuda/") == asked
    assert not [line for line in set(system_state(host)) - set(before) if "trusted" in line]
    assert host.attempt("test -e /installer-script-ran").returncode != 0
    wslcuda(host, "undo --yes")
    assert system_state(host) == before
    assert host.run("ls /var | grep -c cuda-repo || true") == "0\n"


@state(common.on_path)
def downloaded_in_two_runs(host):
    words = recipe("Download NVIDIA's local installer")
    with faults.serving(host, "cut", "local_installers"):
        cut = wslcuda(host, words + " --yes", 1)
    digest = host.run("sha256sum /lab/cuda/11.7.0/local_installers/*")[:64]
    return cut, settled(host, f"{words} --local-installer-sha256 {digest}")


def test_a_download_that_is_cut_short_carries_on(start):
    host, (cut, report) = start(downloaded_in_two_runs), downloaded_in_two_runs.result
    assert cut["error"]["code"] == "mirror-unreachable"
    assert requests(host, "local_installers")[-1].endswith('" 206 -')
    assert results(report)["nvcc compiles"] == "passed"
    assert host.root("ls -A /var/cache/wslcuda") == ""


def test_once_its_folder_is_deleted_the_network_repository_takes_over(start):
    host = start(downloaded_in_two_runs)
    host.root("rm -r /var/cuda-repo-wslcuda-11-7-local")
    report = settled(host, "up")
    assert "its folder is gone" in items(report, "remove sources")[0]
    host.root("apt-get update")
