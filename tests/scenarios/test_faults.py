"""Bad mirrors, disks, clocks and apts. Each ends in a message, and a plain `up` then converges."""

import pexpect
import pytest

from tests.lab import debris, faults
from tests.lab.host import HOME
from tests.scenarios import common
from tests.scenarios.cli import QUICKLY, VENV, in_terminal, items, python, refused, roles, wslcuda

pytestmark = [pytest.mark.lab, pytest.mark.full]

UP = f"up --yes --cuda 11.7 --no-verify {QUICKLY}"
PART = "cuda-gdb-11-7"
HOLD_THE_LOCK = (
    "python3 -c \"import fcntl, os, time; file = open('/var/lib/dpkg/lock-frontend', 'w');"
    "fcntl.lockf(file, fcntl.LOCK_EX); open('/run/held', 'w')\n"
    "while os.path.exists('/run/held'): time.sleep(0.1)\""
)


@pytest.fixture
def installed(start):
    return start(common.installed)


@pytest.fixture
def host(installed):
    """It lacks a part of the toolkit before each test, and is whole after a plain `up`."""
    installed.root(f"apt-get -qq -y remove {PART}; apt-get clean")
    yield installed
    wslcuda(installed, UP)
    assert (installed.root("dpkg --audit"), PART in installed.packages()) == ("", True)


@pytest.fixture
def lacking_torchaudio(installed):
    installed.run(f"{VENV}/bin/pip -q uninstall -y torchaudio; rm -rf ~/.cache/uv")
    yield installed
    wslcuda(installed, UP)
    assert python(installed, "import torchaudio; print(torchaudio.__version__)") == "2.0.2+cu117"


def failed(host, words, code):
    error = wslcuda(host, words, 1)["error"]
    assert (error["code"], bool(error["hint"])) == (code, True), error
    return error


@pytest.mark.parametrize(
    ("fault", "code"),
    [("down", "mirror-unreachable"), ("500", "mirror-unreachable"), ("tamper", "apt-no-pubkey")],
)
def test_a_repository_that_fails_at_once_is_refused(host, fault, code):
    with faults.serving(host, fault, "Release"):
        refused(host, UP, code)


@pytest.mark.parametrize(
    ("fault", "code"),
    [("500", "mirror-unreachable"), ("cut", "mirror-unreachable"), ("tamper", "wrong-hash")],
)
def test_a_bad_package_is_not_installed(host, fault, code):
    with faults.serving(host, fault, f"{PART}_.*deb"):
        assert PART in " ".join(failed(host, UP, code)["evidence"])
    assert PART not in host.packages()


def test_a_mirror_that_stalls_times_out_and_can_be_interrupted(host):
    host.write("/etc/apt/apt.conf.d/impatient", 'Acquire::http::Timeout "2";\n')
    with faults.serving(host, "stall", f"{PART}_.*deb"):
        failed(host, UP, "mirror-unreachable")
        host.root("rm /etc/apt/apt.conf.d/impatient")
        terminal = in_terminal(host, f"exec /src/run {UP}")
        faults.wait_until(host, "pgrep -f '[-]-download-only'")
        terminal.sendintr()
        terminal.expect(pexpect.EOF, timeout=25)
        terminal.close()
        assert terminal.exitstatus == 130


@pytest.mark.parametrize("fault", ["500", "cut"])
def test_a_wheel_that_does_not_arrive(lacking_torchaudio, fault):
    with faults.serving(lacking_torchaudio, fault, "torchaudio-.*whl"):
        failed(lacking_torchaudio, UP, "mirror-unreachable")


def test_a_wheel_with_another_hash_is_not_installed_whatever_uv_is_told(lacking_torchaudio):
    host = lacking_torchaudio
    host.run("cp -r /lab/torch/whl ~; sed -i 's/sha256=..../sha256=0000/' ~/whl/*/torchaudio/*html")
    words = f"{UP} --torch-mirror file://{HOME}/whl"
    report = wslcuda(host, words, 1, program="UV_NO_VERIFY_HASHES=1 /src/run")
    assert report["error"]["code"] == "wrong-hash"


def test_a_key_that_is_swapped_on_the_mirror(host):
    host.root("rm /usr/share/keyrings/cuda-archive-keyring.gpg")
    host.run("cp -r /lab/cuda ~; cp /keys/bystander.asc ~/cuda/wsl-ubuntu/x86_64/3bf863cc.pub")
    refused(host, f"{UP} --cuda-mirror file://{HOME}/cuda", "wrong-key")


def test_a_disk_that_is_full_beforehand_or_fills_up(host):
    with faults.small_disk(host, "/var/cache", "4k"):
        refused(host, UP, "no-space")
    with faults.small_disk(host, "/usr/local/cuda-11.7/share", "4k"):
        host.root("head -c 4096 /dev/zero > /usr/local/cuda-11.7/share/filler")
        failed(host, UP, "no-space")


def test_a_disk_that_fills_up_under_an_environment(installed):
    words = f"{UP} --no-system --venv /small/env"
    with faults.small_disk(installed, "/small", "30m"):
        failed(installed, words, "no-space")
        installed.root("mount -o remount,size=500m /small")
        wslcuda(installed, words)
        assert python(installed, "import numpy, torch; print('ok')", "/small/env") == "ok"
    wslcuda(installed, f"{UP} --venv {VENV}")


def test_a_small_tmp_is_done_without(host, lacking_torchaudio):
    with faults.small_disk(host, "/tmp", "16k"):
        report = wslcuda(host, UP.replace(" --no-verify", ""))
    assert roles(report) == ["cuda_toolkit", "torch", "verify"]


def test_apts_lock_is_waited_for_and_its_holder_named(host):
    holder = faults.in_background(host, "sudo " + HOLD_THE_LOCK)
    faults.wait_until(host, "test -e /run/held", holder)
    terminal = in_terminal(host, f"TERM=xterm exec /src/run {UP}")
    terminal.expect(r"python3 \(process \d+\) holds apt's lock")
    terminal.expect("waiting for apt")
    second = wslcuda(host, UP, 3)
    assert second["error"]["code"] == wslcuda(host, "undo --yes", 3)["error"]["code"]
    assert second["error"]["code"] == "already-running"
    host.root("rm /run/held")
    holder.communicate()
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == 0, terminal.before


def test_a_half_configured_package_of_somebody_elses(host):
    control = "Package: moody\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: lab\n"
    host.write("/root/moody/DEBIAN/control", control)
    host.write("/root/moody/DEBIAN/postinst", "#!/bin/sh\ntest -e /run/willing\n")
    host.root("chmod +x moody/*/postinst; dpkg-deb --build moody; ! dpkg --install moody.deb")
    assert "moody" in failed(host, UP, "dpkg-interrupted")["message"]
    host.root("touch /run/willing")
    report = wslcuda(host, UP)
    assert (roles(report), items(report, "finish")) == (["dpkg_repair", "cuda_toolkit"], ["moody"])


def test_a_held_package_is_named_and_keeps_its_hold(host):
    host.root("apt-get -qq -y remove cuda-nvcc-11-7; apt-mark hold cuda-nvcc-11-7")
    error = refused(host, UP, "toolkit-not-installable")
    assert "On hold: cuda-nvcc-11-7." in error["evidence"]
    host.root("apt-mark unhold cuda-nvcc-11-7")


def test_an_unrelated_source_that_is_dead_is_done_without_and_one_that_stops_apt_is_named(host):
    path = f"{debris.SOURCES}/other.list"
    host.write(path, "deb http://127.0.0.1/other\n")
    assert path in " ".join(refused(host, UP, "apt-sources-broken")["evidence"])
    host.write(path, f"deb {host.url}/gone stable main\n")
    assert "/gone" in " ".join(wslcuda(host, UP)["warnings"])
    host.root(f"rm {path}")


def test_a_clock_that_is_behind(host):
    host.apt_install("libfaketime")
    # A container has its machine's clock, so apt alone, which objects to it, gets another.
    library = host.root("ls /usr/lib/*/faketime/libfaketime.so.1").strip()
    skewed = f'#!/bin/sh\nFAKETIME=-1y LD_PRELOAD={library} exec /usr/bin/apt-get "$@"\n'
    host.write("/usr/local/sbin/apt-get", skewed)
    host.root("chmod 755 /usr/local/sbin/apt-get")
    try:
        assert "wsl --shutdown" in refused(host, UP, "clock-skew")["hint"]
    finally:
        host.root("rm /usr/local/sbin/apt-get")
