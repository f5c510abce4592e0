"""A run is interrupted, cut off or killed in each role, and the next plain `up` gets on."""

import json

import pexpect
import pytest

from tests.lab import faults, hardware, states
from tests.lab.controller import flags
from tests.lab.host import GTX_1060, HOME, USER
from tests.lab.states import state
from tests.scenarios import common
from tests.scenarios.cli import (
    QUICKLY,
    VENV,
    in_terminal,
    items,
    python,
    results,
    roles,
    settled,
    system_state,
    wslcuda,
)

pytestmark = [pytest.mark.lab, pytest.mark.full]

UP = "up --yes --cuda 11.7 --no-gpu-check"
AT_GATE = "test -e /run/at-gate"
INSTALLS_TORCHAUDIO = rf"""
pgrep -af '[u]v .*pip install --python {VENV}' | grep -oP -- '--requirements \K\S+' |
    xargs -r runuser -u {USER} -- cat | grep torchaudio
"""
HOLD_THE_CHECKS = (
    "import time; '_wslcuda_checks' in open('/proc/self/cmdline').read() "
    "and open('/tmp/checking', 'w') and time.sleep(600)\n"
)
HANG_UP_AT_THE_GATE = """\
import os, pty, select, sys, time
child, terminal = pty.fork()
if not child:
    os.execv(sys.argv[1], sys.argv[1:])
while not os.path.exists("/run/at-gate"):
    if select.select([terminal], [], [], 0.1)[0]:
        os.read(terminal, 65536)
os.close(terminal)
time.sleep(2)
open("/tmp/hung-up", "w").close()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@state(common.installed)
def installed(host):
    faults.install_gates(host)


@state(common.dirty)
def dirty(host):
    faults.install_gates(host)
    return system_state(host)


@pytest.fixture
def host(start):
    return start(installed)


def killed(host, words, when):
    faults.kill_when(host, f"/src/run {words}", when)


def kill_up_at(host, gate):
    """Return the role with which the next `up` would begin."""
    faults.close_gate(host, gate)
    killed(host, UP, AT_GATE)
    return roles(wslcuda(host, UP.replace("up --yes", "plan")))[0]


@state(dirty)
def killed_in_purge(host):
    return kill_up_at(host, "update-alternatives .*--remove")


@state(killed_in_purge)
def killed_in_cuda_repo(host):
    return kill_up_at(host, "apt-get .*sourcelist=/etc/apt/.* update$")


@state(killed_in_cuda_repo)
def killed_in_cuda_toolkit(host):
    return kill_up_at(host, "fsys-tarfile .*cuda-nvcc")


@state(killed_in_cuda_toolkit)
def killed_in_build_deps(host):
    return kill_up_at(host, "update-alternatives .*--install .*blas")


@pytest.mark.parametrize(
    ("after_kill", "next_role"),
    [
        pytest.param(killed_in_purge, "dpkg_repair", id="purge"),
        pytest.param(killed_in_cuda_repo, "cuda_toolkit", id="cuda_repo"),
        pytest.param(killed_in_cuda_toolkit, "dpkg_repair", id="cuda_toolkit"),
        pytest.param(killed_in_build_deps, "dpkg_repair", id="build_deps"),
    ],
)
def test_sigkill_while_apt_is_at_work(after_kill, next_role):
    assert after_kill.result == next_role


@state(killed_in_build_deps)
def converged_after_six_kills(host):
    host.run("rm -rf ~/.cache/uv")  # The runs before have fetched the wheels ahead.
    host.write("/run/lab-fault", "stall torchaudio-.*whl")
    killed(host, UP, INSTALLS_TORCHAUDIO)
    host.root("rm /run/lab-fault")
    # As if uv had been half way through these files.
    host.run(f"rm -r {VENV}/lib/*/site-packages/numpy/linalg")
    assert items(wslcuda(host, "plan --no-gpu-check"), "finish")
    hook = f"{VENV}/lib/python3.11/site-packages/hold.pth"
    host.write(hook, HOLD_THE_CHECKS, USER)
    killed(host, UP, "test -e /tmp/checking")
    host.run(f"rm {hook}")
    return wslcuda(host, "up --yes --no-gpu-check")


def test_sigkill_in_torch_and_in_verify_and_a_plain_up_converges(start):
    host = start(converged_after_six_kills)
    assert roles(converged_after_six_kills.result) == ["verify"]
    assert python(host, "import numpy.linalg, torch; print(torch.__version__)") == "2.0.1+cu117"
    assert wslcuda(host, "up --no-gpu-check")["steps"] == []
    assert host.root("dpkg --audit") == ""


def test_all_those_runs_can_be_undone(start):
    host = start(converged_after_six_kills)
    for _ in range(6):
        assert wslcuda(host, "undo --yes")["steps"]
    assert wslcuda(host, "undo --yes")["steps"] == []
    assert system_state(host) == dirty.result


def test_ctrl_c_lets_dpkg_finish_and_leaves_nothing_running(start):
    host = start(dirty)
    before = faults.processes(host)
    faults.close_gate(host, "fsys-tarfile .*cuda-nvcc")
    terminal = in_terminal(host, f"exec /src/run {UP} --no-build-deps")
    faults.wait_until(host, AT_GATE)
    terminal.sendintr()
    terminal.expect_exact("If dpkg is at work, it finishes first")
    terminal.sendintr()
    faults.open_gate(host)
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == 130, terminal.before
    assert faults.processes(host) == before
    assert (host.root("dpkg --audit"), "cuda-11-7" in host.packages()) == ("", True)
    assert roles(wslcuda(host, f"{UP} --no-build-deps"))[-2:] == ["torch", "verify"]


def test_a_closed_terminal_lets_dpkg_finish_too(host):
    host.root("apt-get -qq -y -o Dir::Etc::sourceparts=/dev/null remove cuda-gdb-11-7")
    before = faults.processes(host)
    faults.close_gate(host, "fsys-tarfile .*cuda-gdb")
    host.write("/tmp/hang_up.py", HANG_UP_AT_THE_GATE)
    running = faults.in_background(host, f"python3 /tmp/hang_up.py /src/run {UP} --no-build-deps")
    faults.wait_until(host, "test -e /tmp/hung-up", running)
    faults.open_gate(host)
    assert running.communicate()[0] == "130\n"
    assert faults.processes(host) == before
    assert (host.root("dpkg --audit"), "cuda-gdb-11-7" in host.packages()) == ("", True)
    wslcuda(host, f"{UP} --no-build-deps")


@pytest.mark.parametrize(
    ("victim", "code"),
    [
        ("pkill -KILL -x dpkg", "apt-failed"),
        ("kill -KILL $(ps -o ppid= -C apt-get | head -1)", "killed"),
        ("pkill -KILL -f '[a]nsible-playbook'", "ansible-failed"),
    ],
)
def test_one_killed_process_ends_in_a_message(host, victim, code):
    host.root("apt-get -qq -y -o Dir::Etc::sourceparts=/dev/null remove cuda-gdb-11-7")
    faults.close_gate(host, "fsys-tarfile .*cuda-gdb")
    running = faults.in_background(host, f"/src/run {UP} --no-build-deps --json")
    faults.wait_until(host, AT_GATE, running)
    host.root(victim)
    faults.open_gate(host)
    [report] = json.loads(running.communicate()[0])["hosts"]
    assert (running.returncode, report["error"]["code"]) == (1, code), report["error"]
    wslcuda(host, f"{UP} --no-build-deps")
    assert (host.root("dpkg --audit"), "cuda-gdb-11-7" in host.packages()) == ("", True)


@state(installed)
def with_cudnn_after_two_kills(host):
    words = f"{UP} --no-build-deps --cudnn"
    for _ in range(2):
        faults.close_gate(host, "fsys-tarfile .*libcudnn8-dev")
        killed(host, words, AT_GATE)
        assert roles(wslcuda(host, words + " --dry-run")) == ["dpkg_repair"]
    return settled(host, words.replace(" --yes", ""))


def test_sigkill_in_cudnn_and_then_in_the_repair_of_dpkg(start):
    assert results(with_cudnn_after_two_kills.result)["cuDNN"] == "passed"
    assert start(with_cudnn_after_two_kills).root("dpkg --audit") == ""


def test_a_package_whose_archive_is_gone_gets_a_command_that_works(start):
    host = start(with_cudnn_after_two_kills)
    words = f"{UP} --no-build-deps --cudnn"
    host.root("dpkg --remove libcudnn8-dev")
    faults.close_gate(host, "fsys-tarfile .*libcudnn8-dev")
    killed(host, words, AT_GATE)
    host.root("apt-get clean")
    host.run(wslcuda(host, words, 1)["error"]["hint"].partition("run: ")[2])
    assert results(wslcuda(host, words))["cuDNN"] == "passed"


def test_sigkill_in_use_and_in_undo(host):
    before = system_state(host)
    wslcuda(host, f"{UP} --no-build-deps --cuda 11.8 --no-verify")
    faults.close_gate(host, "update-alternatives .*--set cuda ")
    killed(host, "use 11.8", AT_GATE)
    wslcuda(host, "undo --yes")
    faults.close_gate(host, "update-alternatives .*--remove")
    killed(host, "undo --yes", AT_GATE)
    assert roles(wslcuda(host, "undo --yes")) == ["dpkg_repair", "undo"]
    assert system_state(host) == before


def test_sigkill_in_libtorch_leaves_no_half_of_it(host):
    words = "up --cuda 11.7 --no-system --no-gpu-check --libtorch ~/libtorch"
    with faults.serving(host, "hang", "libtorch.*zip"):
        killed(host, words + " --yes", f"ls {HOME}/.cache/wslcuda/downloads/*.part")
    assert host.attempt("ls libtorch").returncode
    settled(host, words)
    assert (
        host.run("ls -A ~/.cache/wslcuda/downloads; cat libtorch/build-version") == "2.0.1+cu117\n"
    )


def test_under_sudo_the_owner_fetches_wheels_while_apt_works(host):
    host.run("rm -rf ~/.cache/uv")
    left_by_kills = host.root("ls /dev/shm")
    faults.close_gate(host, "fsys-tarfile .*cuda-nvcc")
    words = f"up --yes --cuda 12.4 {QUICKLY}"
    running = faults.in_background(host, f"sudo /src/run {words}")
    faults.wait_until(host, AT_GATE, running)
    faults.wait_until(host, f"find {HOME}/.cache/uv -user {USER} -name ballast | grep .", running)
    faults.open_gate(host)
    output = running.communicate()
    assert running.returncode == 0, output
    assert host.root("ls /dev/shm") == left_by_kills


def test_a_dropped_connection_and_a_kill_in_the_driver_role_and_its_undo():
    with states.wsl_controller.start() as here, states.linux.start().set_gpu(None) as box:
        hardware.plug_in(box, GTX_1060)
        faults.install_gates(box)
        here.add("box", box)
        words = f"up -H box --yes --cuda 12.6 --torch none --install-driver {QUICKLY} {flags(box)}"
        spared, before = faults.processes(box), system_state(box)

        def cut(gate, how):
            faults.close_gate(box, gate)
            running = faults.in_background(here, f"/src/run {words} --json")
            faults.wait_until(box, AT_GATE, running)
            how()
            [report] = json.loads(running.communicate()[0])["hosts"]
            faults.open_gate(box)
            assert (running.returncode, report["result"]) == (1, "unreachable")
            assert report["error"]["code"] == "connection-lost"

        cut("fsys-tarfile .*libcuda1", lambda: faults.kill_all_but(box, spared))
        cut("fsys-tarfile .*cuda-nvcc", lambda: box.root("pkill -KILL -f '^sshd: dev'"))
        faults.wait_until(box, "! pgrep -x apt-get")
        assert (box.root("dpkg --audit"), "cuda-nvcc-12-6" in box.packages()) == ("", True)
        assert wslcuda(here, words)["reboot_due"]
        assert wslcuda(here, words)["steps"] == []
        while wslcuda(here, "undo -H box --yes")["steps"]:
            pass
        assert system_state(box) == before
