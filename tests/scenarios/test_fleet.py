"""A mixed fleet over real sshd."""

import contextlib
import json
import re
import socket

import pexpect
import pytest

from tests.lab import states
from tests.lab.host import GTX_1060, PASSWORD, RTX_5090
from tests.lab.states import state_of_several
from tests.scenarios.cli import fingerprint, fleet, in_terminal, results, roles

pytestmark = [pytest.mark.lab, pytest.mark.full]
WELL = ["wsl", "pascal", "blackwell", "inner"]
INVENTORY = "-i /tmp/fleet.json"


FLEET = {
    "controller": states.linux_controller,
    "wsl": states.wsl,
    **dict.fromkeys(["pascal", "blackwell", "inner", "rekeyed"], states.linux),
}


@contextlib.contextmanager
def connect(machines):
    """Give the controller its inventory, and yield it and the hosts that it manages."""
    hosts = dict(machines)
    controller = hosts.pop("controller")
    for name, gpu in (("pascal", GTX_1060), ("blackwell", RTX_5090), ("inner", GTX_1060)):
        hosts[name].set_gpu(gpu)
    for name in ("wsl", "pascal", "blackwell", "rekeyed"):
        controller.add(name, hosts[name])
    # Only the jump host knows this name.
    hosts["pascal"].root("echo 127.0.0.1 inner.invalid >> /etc/hosts")
    controller.add("inner", hosts["inner"], "inner.invalid", "ProxyJump pascal")
    hosts["inner"].require_password()
    hosts["rekeyed"].root("""
        cd /etc/ssh; rm ssh_host_*
        for type in ecdsa ed25519; do ssh-keygen -q -t $type -N '' -f ssh_host_${type}_key; done
    """)
    hosts["rekeyed"].reload_ssh()
    variables = {
        name: {f"wslcuda_{key}": value for key, value in host.settings().items()}
        for name, host in hosts.items()
    }
    variables["wsl"]["wslcuda_cuda"] = "11.7"
    common = {"wslcuda_no_gpu_check": True, "wslcuda_no_build_deps": True}
    inventory = {"all": {"vars": common, "hosts": variables | {"down": {}}}}
    controller.write("/tmp/fleet.json", json.dumps(inventory))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        controller.alias("down", closed.getsockname()[1])
        yield controller, hosts


@state_of_several(FLEET)
def converged(machines):
    with connect(machines) as (controller, hosts):
        untouched = fingerprint(hosts["rekeyed"])
        terminal = in_terminal(controller, f"TERM=xterm /src/run up {INVENTORY}")
        terminal.expect_exact("Go ahead on 4 of 6 hosts?")
        terminal.sendline("y")
        terminal.expect_exact("Password for sudo:")
        terminal.sendline(PASSWORD)
        terminal.expect(pexpect.EOF)
        terminal.close()
        text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", terminal.before)
        assert terminal.exitstatus == 1, text[-3000:]
        assert fingerprint(hosts["rekeyed"]) == untouched
        return text


@pytest.fixture
def new_lab(start):
    with connect({name: start(state) for name, state in FLEET.items()}) as connected:
        yield connected


@pytest.fixture
def lab(start):
    with connect({name: start(converged, part=name) for name in FLEET}) as connected:
        yield connected


def test_the_plan_gives_each_host_its_own_stack_and_changes_nothing(new_lab):
    controller, hosts = new_lab
    before = [fingerprint(host) for host in hosts.values()]
    planned = fleet(controller, f"plan --check {INVENTORY}", 1)
    assert {
        name: report["stack"]["packages"]["torch"] if report["stack"] else None
        for name, report in planned.items()
    } == {
        "wsl": "2.0.1+cu117",
        "pascal": "2.14.0+cu126",
        "blackwell": "2.15.0+cu132",
        "inner": "2.14.0+cu126",
        "rekeyed": None,
        "down": None,
    }
    assert [planned[name]["error"]["code"] for name in ("rekeyed", "down")] == [
        "changed-host-key",
        "unreachable",
    ]
    fleet(controller, f"plan --check {INVENTORY} -l 'all:!rekeyed:!down'", 4)
    refusal = fleet(controller, f"plan --check {INVENTORY} -l wsl,blackwell --cuda 11.7", 3)
    assert refusal["blackwell"]["error"]["hint"].endswith(f"{INVENTORY} -l blackwell")
    assert [fingerprint(host) for host in hosts.values()] == before


def test_up_in_a_terminal_asks_once_and_converges_every_host_that_it_reaches(start):
    text = converged.result
    assert re.search(r"blackwell +Installing the toolkit", text)
    assert "pascal, inner\r\n  ok: changed" in text
    assert text.rstrip().endswith("6 hosts: 4 changed, 2 unreachable.")
    for name, series in (("wsl", "11.7"), ("blackwell", "13.2"), ("inner", "12.6")):
        host = start(converged, part=name)
        assert f"release {series}" in host.run("/usr/local/cuda/bin/nvcc --version")


def test_the_second_run_changes_nothing_and_needs_no_password(lab):
    controller, hosts = lab
    before = [fingerprint(host) for host in hosts.values()]
    again = fleet(controller, f"up {INVENTORY}", 1)
    assert [(again[name]["result"], again[name]["steps"], again[name]["log"]) for name in WELL] == [
        ("ok", [], None)
    ] * 4
    assert [fingerprint(host) for host in hosts.values()] == before
    fleet(controller, f"plan --check {INVENTORY} -l {','.join(WELL)}")
    table = controller.attempt(f"/src/run status {INVENTORY}").stdout
    assert re.search(r"(?m)^pascal .*GTX 1060.* 580.95 +12.6\* +2.14.0\+cu126$", table)


def test_only_the_host_and_the_role_with_drift_are_run(lab):
    controller, hosts = lab
    hosts["blackwell"].run("rm ~/.venvs/cuda-13.2/pip.conf")
    done = fleet(controller, f"up --yes {INVENTORY} -l {','.join(WELL)}")
    assert {name: roles(report) for name, report in done.items() if report["log"]} == {
        "blackwell": ["torch", "verify"]
    }
    assert "wslcuda.gpu.cuda_toolkit" not in controller.run("cat " + done["blackwell"]["log"])


@pytest.mark.parametrize(
    ("words", "outcomes"),
    [
        ("--serial 1", ["ok", "failed", "refused", "refused"]),
        ("--serial 3", ["ok", "failed", "ok", "refused"]),
        ("--serial 1 --max-fail 1", ["ok", "failed", "ok", "ok"]),
        ("", ["ok", "failed", "ok", "ok"]),
    ],
)
def test_a_rollout_is_gated_on_verify(lab, words, outcomes):
    controller, hosts = lab
    for name in WELL:
        hosts[name].run("rm -f ~/.venvs/*/pip.conf")
    # A folder that hides the module, as `up` would repair a damaged file.
    hosts["pascal"].run("cd ~/.venvs/*/lib/*/*/torchvision; mkdir ops; echo 1/0 > ops/__init__.py")
    done = fleet(controller, f"up --yes {INVENTORY} -l {','.join(WELL)} {words}", 1)
    assert [report["result"] for report in done.values()] == outcomes
    assert results(done["pascal"])["torchvision operator"] == "failed"
    is_held_back = hosts["inner"].attempt("ls ~/.venvs/*/pip.conf").returncode != 0
    assert is_held_back == (outcomes[-1] == "refused")


def test_a_refusal_beside_a_changed_host_exits_1(lab):
    controller, hosts = lab
    hosts["wsl"].run("rm ~/.venvs/*/pip.conf")
    done = fleet(controller, f"up --yes {INVENTORY} -l wsl,blackwell --cuda 11.7", 1)
    assert [(report["result"], report["changed"]) for report in done.values()] == [
        ("ok", True),
        ("refused", False),
    ]
