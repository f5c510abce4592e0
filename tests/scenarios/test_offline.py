"""Bundles and --via-controller, for hosts that have a loopback interface and no other."""

import contextlib
import json
import re
import shlex
import time
from pathlib import Path

import pytest

from tests.lab import cache, signing
from tests.lab.host import HOME, Host
from tests.lab.isolated import Fleet, finish, start_isolated
from tests.scenarios import extension
from tests.scenarios.cli import (
    fingerprint,
    items,
    python,
    refused,
    results,
    roles,
    settled,
    wslcuda,
)
from tests.scenarios.test_places import WITH_CONDA
from tests.scenarios.test_project import write

pytestmark = [pytest.mark.lab, pytest.mark.slow]

START = {"program": "./start-wslcuda"}
UP = "up --bundle stack.tar --no-gpu-check"
REAL = "--torch-mirror pypi --packages torch"


def carry(source, destination, name):
    pack, unpack = source.argv(f"tar -c {name}"), destination.argv("tar -x")
    cache.run("bash", "-c", f"set -o pipefail; {shlex.join(pack)} | {shlex.join(unpack)}")


def deliver(maker, host, words):
    report = wslcuda(maker, f"bundle -o stack.tar {words}")
    carry(maker, host, "stack.tar")
    host.run("tar -xf stack.tar start-wslcuda")
    return report


def format_stack(url):
    return (
        f"--cuda 11.7 --no-build-deps --cuda-mirror {url}/cuda --torch-mirror {url}/torch/whl "
        f"--cuda-key {signing.fingerprint('sha1')}"
    )


@pytest.fixture(scope="module")
def maker():
    with Host.start() as host:
        host.forbid_sudo()
        yield host
        assert host.attempt("test -e /tmp/sudo-calls").returncode == 1


def test_real_torch_and_debians_headers_install_without_a_network_and_undo_takes_them_back(maker):
    with start_isolated() as host:
        before = fingerprint(maker)
        made = deliver(maker, host, f"--cuda 11.7 {REAL} --with einops --build-deps python,jpeg")
        assert fingerprint(maker) == before
        packages = host.packages()
        report = settled(host, f"{UP} --bundle-sha256 {made['sha256']}", **START)
        assert {results(report)[name] for name in ("import torch", "import einops")} == {"passed"}
        assert python(host, "import torch; print(torch.ones(2).sum().item())") == "2.0"
        host.run("test -f /usr/include/jpeglib.h -a -f /usr/include/python3.11/Python.h")
        [source] = host.run("cat /etc/apt/sources.list.d/*.list").splitlines()
        assert "https://developer.download.nvidia.com/compute/cuda/repos/wsl-ubuntu/" in source
        host.run("rm stack.tar")
        wslcuda(host, "undo --yes", **START)
        assert host.packages() == packages


def test_one_for_a_snapshot_brings_its_python_and_is_refused_elsewhere(maker):
    with Host.start(wsl=False) as twin, start_isolated(wsl=False) as host:
        twin.attempt("/src/run doctor --save snapshot.json")
        carry(twin, maker, "snapshot.json")
        deliver(maker, host, "--from snapshot.json --cuda 12.4 --python 3.10 --no-build-deps")
        host.run("mv .config/wslcuda/wslcuda.yml aside")
        refused(host, f"{UP} --yes", "wrong-key", **START)
        host.run("mv aside .config/wslcuda/wslcuda.yml")
        report = settled(host, UP, **START)
        assert (report["stack"]["python"], results(report)["nvcc compiles"]) == ("3.10", "passed")
    refused(maker, f"{UP} --yes", "bundle-does-not-fit")


def test_a_rootless_one_brings_the_toolkit_the_compiler_and_a_built_addon(maker):
    words = f"--rootless --cuda 13.0 {REAL} --with ./mine"
    extension.write_small(maker, "mine")
    wslcuda(maker, f"up --yes --no-gpu-check {words}")
    with start_isolated() as host:
        host.forbid_sudo()
        deliver(maker, host, words)
        report = settled(host, UP, **START)
        assert items(report, "build") == []
        checks = ("nvcc compiles", "mine fits torch", "mine has kernels")
        assert {results(report)[name] for name in checks} == {"passed"}


def test_a_fleet_converges_through_the_controller_though_a_host_dies_in_a_copy(tmp_path):
    with contextlib.ExitStack() as stack:
        hosts = {name: stack.enter_context(start_isolated()) for name in "abc"}
        fleet = Fleet(tmp_path, hosts)
        words = format_stack(stack.enter_context(fleet.serve()))
        process = fleet.start_up(words)
        copying = "ls /var/cache/apt/archives/*.deb"
        while hosts["c"].attempt(copying, "root").returncode:
            assert process.poll() is None, finish(process)
            time.sleep(0.1)
        hosts["c"].root("pkill -9 -x 'apt-get|http'; pkill -9 sshd")
        first = finish(process)
        assert [first[name]["result"] == "ok" for name in "abc"] == [True, True, False]

        second = fleet.up(words)
        assert [second[name]["changed"] for name in "abc"] == [False, False, True]
        assert results(second["c"])["import torch"] == "passed"
        assert "/get/" not in json.dumps([first, second])
        files = [path for path, _ in fleet.sent if path.endswith((".deb", ".whl"))]
        assert len(files) == len(set(files)) > 20


@pytest.mark.parametrize(
    ("file", "flags"), [(r"/cuda-nvcc-.*\.deb", ""), (r"/torch-.*\.whl", "--no-system")]
)
def test_up_goes_on_when_the_tunnel_drops_in_a_download(tmp_path, file, flags):
    with start_isolated() as host:
        fleet, dropped = Fleet(tmp_path, {"a": host}), []

        def drop_tunnel(path):
            if re.search(file + "$", path) and not dropped:
                host.root("kill -9 $(ps -o ppid= -C cat)")  # The tunnel's session runs cat.
                dropped.append(path)

        with fleet.serve(drop_tunnel) as url:
            report = fleet.up(f"{format_stack(url)} {flags}")["a"]
        assert report["result"] == "ok", report["error"]
        assert (len(dropped), results(report)["import torch"]) == (1, "passed")
        assert "Traceback" not in Path(report["log"]).read_text()


def test_a_host_that_forbids_forwarding_is_refused_with_the_setting_that_it_needs(tmp_path):
    with start_isolated() as host:
        host.write("/etc/ssh/sshd_config.d/strict.conf", "AllowTcpForwarding no\n")
        fleet = Fleet(tmp_path, {"a": host})
        before = fingerprint(host)
        with fleet.serve() as url:
            report = fleet.up(format_stack(url))["a"]
        assert (report["result"], report["error"]["code"]) == ("refused", "no-tunnel")
        assert "AllowTcpForwarding" in report["error"]["hint"]
        assert fingerprint(host) == before


def test_an_addon_is_built_on_one_host_for_all(tmp_path):
    with contextlib.ExitStack() as stack:
        hosts = {name: stack.enter_context(start_isolated()) for name in "ab"}
        for host in hosts.values():
            extension.write_small(host, "mine")
        words = f"--rootless --cuda 13.0 {REAL} --with {HOME}/mine"
        reports = Fleet(tmp_path, hosts).up(words)
        assert [results(reports[name])["mine has kernels"] for name in "ab"] == ["passed"] * 2
        logs = [host.attempt("ls .cache/wslcuda/logs").stdout for host in hosts.values()]
        assert sorted(logs) == ["", "build-mine.log\n"]


def test_a_conda_projects_programs_come_in_a_bundle_and_through_the_controller(maker, tmp_path):
    ask = "paper/.venv/bin/python paper/main.py; . paper/.venv/bin/activate; pandoc --version"
    with start_isolated() as host, start_isolated() as other:
        for each in (maker, host, other):
            write(each, WITH_CONDA)
        deliver(maker, host, "paper")
        assert "conda_packages" in roles(settled(host, f"{UP} paper", **START))
        assert host.run(ask).startswith("pandoc ")
        fleet = Fleet(tmp_path, {"a": other})
        with fleet.serve() as url:
            report = fleet.up(f"{HOME}/paper --torch-mirror {url}/torch/whl")["a"]
        assert report["result"] == "ok", report["error"]
        assert other.run(ask).startswith("pandoc ")
