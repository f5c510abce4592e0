"""Bundles and --via-controller, for hosts that have a loopback interface and no other."""

import contextlib
import json
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import cache, cuda_repository, server, signing, torch_index
from tests.lab.host import HOME, PODMAN, USER, Host
from tests.scenarios import extension
from tests.scenarios.cli import fingerprint, items, python, refused, results, settled, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

START = {"program": "./start-wslcuda"}
UP = "up --bundle stack.tar --no-gpu-check"
REAL = "--torch-mirror pypi --packages torch"


def start_isolated(**options):
    host = Host.start(network="none", **options)
    host.root("pkill -f 'server[.]py'; test -z \"$(ls /var/lib/apt/lists | grep _)\"")
    # Only its key is the lab's. Its sources and mirrors are the real ones, which it cannot reach.
    settings = {"cuda_key": signing.fingerprint("sha1")}
    host.write(f"{HOME}/.config/wslcuda/wslcuda.yml", json.dumps(settings), USER)
    return host


def carry(source, destination, name):
    pack, unpack = source.argv(f"tar -c {name}"), destination.argv("tar -x")
    cache.run("bash", "-c", f"set -o pipefail; {shlex.join(pack)} | {shlex.join(unpack)}")


def deliver(maker, host, words):
    report = wslcuda(maker, f"bundle -o stack.tar {words}")
    carry(maker, host, "stack.tar")
    host.run("tar -xf stack.tar start-wslcuda")
    return report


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
        host.run("mv .config/wslcuda/wslcuda.yml .")
        refused(host, f"{UP} --yes", "wrong-key", **START)
        host.run("mv wslcuda.yml .config/wslcuda")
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


class Fleet:
    """This machine is the controller, and reaches each host's sshd through podman alone."""

    def __init__(self, folder, hosts):
        self.folder, self.sent = folder, []
        (folder / "cuda").symlink_to(cuda_repository.folder())
        (folder / "torch").symlink_to(torch_index.folder())
        self._server = server.listen(str(folder))
        listed = {}
        for name, host in hosts.items():
            (folder / name).mkdir()
            variables = host.start_ssh(folder / name)
            proxy = shlex.join([*PODMAN, "exec", "-i", host.name, "/usr/sbin/sshd", "-i"])
            variables["ansible_ssh_common_args"] += " -o " + shlex.quote("ProxyCommand=" + proxy)
            listed[name] = variables
        (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": listed}}))

    @contextlib.contextmanager
    def serve(self):
        sent, base = self.sent, server.Handler

        class Counting(base):
            def copyfile(self, source, outputfile):
                sent.append(self.path)
                super().copyfile(source, outputfile)

            def log_message(self, *_):
                pass

        self._server.RequestHandlerClass = lambda *args: Counting(*args, directory=self.folder)
        with ThreadPoolExecutor(1) as pool, self._server:
            pool.submit(self._server.serve_forever, 0.05)
            try:
                yield f"http://127.0.0.1:{self._server.server_port}"
            finally:
                self._server.shutdown()

    def start_up(self, words):
        common = f"up -i {self.folder}/hosts.json --via-controller --yes --no-gpu-check --json"
        argv = [sys.executable, "-m", "wslcuda", *shlex.split(f"{common} {words}")]
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)


def finish(process):
    return {host["name"]: host for host in json.loads(process.communicate(timeout=900)[0])["hosts"]}


def test_a_fleet_converges_through_the_controller_though_a_host_dies_in_a_copy(tmp_path):
    with contextlib.ExitStack() as stack:
        hosts = {name: stack.enter_context(start_isolated()) for name in "abc"}
        fleet = Fleet(tmp_path, hosts)
        url = stack.enter_context(fleet.serve())
        words = (
            f"--cuda 11.7 --no-build-deps --cuda-mirror {url}/cuda --torch-mirror {url}/torch/whl "
            f"--cuda-key {signing.fingerprint('sha1')}"
        )
        process = fleet.start_up(words)
        copying = "ls /var/cache/apt/archives/*.deb"
        while hosts["c"].attempt(copying, "root").returncode:
            assert process.poll() is None, finish(process)
            time.sleep(0.1)
        hosts["c"].root("pkill -9 -x 'apt-get|http'; pkill -9 sshd")
        first = finish(process)
        assert [first[name]["result"] == "ok" for name in "abc"] == [True, True, False]

        second = finish(fleet.start_up(words))
        assert [second[name]["changed"] for name in "abc"] == [False, False, True]
        assert results(second["c"])["import torch"] == "passed"
        files = [path for path in fleet.sent if path.endswith((".deb", ".whl"))]
        assert len(files) == len(set(files)) > 20


def test_an_addon_is_built_on_one_host_for_all(tmp_path):
    with contextlib.ExitStack() as stack:
        hosts = {name: stack.enter_context(start_isolated()) for name in "ab"}
        for host in hosts.values():
            extension.write_small(host, "mine")
        words = f"--rootless --cuda 13.0 {REAL} --with {HOME}/mine"
        reports = finish(Fleet(tmp_path, hosts).start_up(words))
        assert [results(reports[name])["mine has kernels"] for name in "ab"] == ["passed"] * 2
        logs = [host.attempt("ls .cache/wslcuda/logs").stdout for host in hosts.values()]
        assert sorted(logs) == ["", "build-mine.log\n"]
