"""Reaching hosts over real sshd, from a controller that is a lab host too."""

import contextlib
import json
import re
import socket

import pexpect
import pytest

from tests.lab import states
from tests.lab.controller import flags
from tests.lab.host import HOME, PASSWORD
from tests.scenarios.cli import fleet, in_terminal, results, wslcuda

pytestmark = pytest.mark.lab
TOOLS = "LC_ALL=C.UTF-8 ~/.cache/wslcuda/run-*/bin"
TORCH_ALONE = "--yes --no-system --no-gpu-check --cuda 11.7"


@pytest.fixture
def lab(start):
    controller, box = start(states.linux_controller), start(states.wsl)
    box.port = controller.add("box", box)
    return controller, box


@pytest.fixture
def controller(lab):
    return lab[0]


@pytest.fixture
def box(lab):
    return lab[1]


def logins(box):
    """Return the programs with which wslcuda is logged in."""
    return box.attempt("pgrep -af 'json[.]loads'").stdout


def codes(hosts):
    return {name: (report["error"] or {}).get("code") for name, report in hosts.items()}


def test_wsl_is_recognised_through_an_included_alias_and_by_fabric_alone(controller, box):
    # An ssh that answers -G and nothing else.
    controller.write(
        "/tmp/only/ssh", '#!/bin/sh\n[ "$1" = -G ] && exec /usr/bin/ssh "$@"\nexit 255\n', "dev"
    )
    box.run("sed -i '1i echo -n a noisy login' ~/.bashrc")
    controller.run("chmod +x /tmp/only/ssh")
    names = f"-H box -H dev@127.0.0.1:{box.port}"
    hosts = fleet(controller, f"status {names}", program="PATH=/tmp/only:$PATH /src/run")
    assert [report["system"][-7:] for report in hosts.values()] == ["on WSL2"] * 2
    assert hosts["box"]["gpus"][0]["capability"] == "8.9"
    assert logins(box) == ""
    picked = json.loads(controller.run("/src/run pick -H box --offline --cuda 11.7 --json"))
    assert (picked["system"][-4:], picked["up_command"]) == (
        "WSL2",
        "wslcuda up --cuda 11.7 -H box",
    )


def test_keys_are_checked_whatever_ssh_config_says_and_for_a_jump_too(controller, box):
    lax = "StrictHostKeyChecking no\n  HostKeyAlias"
    controller.alias("new", box.port, more=f"{lax} new")
    controller.alias("changed", box.port, more=f"{lax} changed")
    controller.alias("behind-new", box.port, more="ProxyJump new")
    controller.alias("behind-changed", box.port, more="ProxyJump changed")
    controller.run('echo "changed $(cat ~/.ssh/lab.pub)" >> ~/.ssh/known_hosts')
    known = controller.run("cat ~/.ssh/known_hosts")
    names = "status -H new,changed,behind-new,behind-changed"
    hosts = fleet(controller, names, 1)
    assert list(codes(hosts).values()) == ["unknown-host-key", "changed-host-key"] * 2
    assert {report["result"] for report in hosts.values()} == {"unreachable"}
    assert controller.run("cat ~/.ssh/known_hosts") == known
    for words in (names + " --accept-new-host-keys", names):
        assert list(codes(fleet(controller, words, 1)).values()) == [None, "changed-host-key"] * 2


@pytest.mark.parametrize("delay_s", [0, 0.5])
def test_ansible_checks_the_key_for_itself(controller, box, delay_s):
    """The key changes after the plan. Ansible drops the message of an ssh that is slow to end."""
    slow = f'#!/bin/sh\n/usr/bin/ssh "$@"; status=$?; exec <&-; sleep {delay_s}; exit $status\n'
    controller.write("/tmp/slow/ssh", slow, "dev")
    controller.run("chmod +x /tmp/slow/ssh")
    path = "PATH=/tmp/slow:$PATH " if delay_s else ""
    terminal = in_terminal(
        controller, f"{path}/src/run up -H box --no-system --no-gpu-check {flags(box)}"
    )
    terminal.expect_exact("Go ahead?")
    controller.run(f'echo "[127.0.0.1]:{box.port} $(cat ~/.ssh/lab.pub)" > ~/.ssh/known_hosts')
    assert wslcuda(box, "up --yes", 3)["error"]["code"] == "already-running"
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert "[changed-host-key]" in terminal.before, terminal.before[-600:]
    assert box.attempt("ls ~/.venvs").returncode != 0


def test_no_host_in_trouble_stops_another(controller, box):
    with socket.socket() as silent, socket.socket() as closed:
        for name, listener in (("silent", silent), ("closed", closed)):
            listener.bind(("127.0.0.1", 0))
            controller.alias(name, listener.getsockname()[1])
        silent.listen()
        box.write("/tmp/hanging", "#!/bin/sh\nexec sleep 60\n")
        box.root("chmod 755 /tmp/hanging")
        controller.write(
            "/tmp/troubled.ini",
            "box\nsilent\nclosed\nstranger ansible_host=box ansible_user=nobody\n"
            "pythonless ansible_host=box ansible_python_interpreter=/nowhere\n"
            "hanging ansible_host=box ansible_python_interpreter=/tmp/hanging\n",
        )
        assert codes(fleet(controller, "status -i /tmp/troubled.ini --timeout 3", 1)) == {
            "box": None,
            "silent": "unreachable",
            "closed": "unreachable",
            "stranger": "login-refused",
            "pythonless": "no-such-python",
            "hanging": "unreachable",
        }


def add_signed_alias(controller, box):
    """Make `signed` reach the box by a host certificate, which Fabric leaves to OpenSSH."""
    controller.write("/tmp/host.pub", box.root("cat /etc/ssh/ssh_host_ed25519_key.pub"), "dev")
    certificate = controller.run("""
        ssh-keygen -q -t ed25519 -N '' -f /tmp/ca
        ssh-keygen -q -s /tmp/ca -I lab -h -n signed /tmp/host.pub; cat /tmp/host-cert.pub
    """)
    box.write("/etc/ssh/cert.pub", certificate)
    box.root("echo HostCertificate /etc/ssh/cert.pub >> /etc/ssh/sshd_config")
    box.reload_ssh()
    controller.run('echo "@cert-authority signed $(cat /tmp/ca.pub)" >> ~/.ssh/known_hosts')
    controller.alias("signed", box.port, more="HostKeyAlias signed")


def test_an_agent_a_login_password_and_a_host_certificate(controller, box):
    box.run("chpasswd", "root", f"dev:{PASSWORD}\n")
    controller.run("cp ~/.ssh/lab /tmp/locked; ssh-keygen -q -p -P '' -N secret -f /tmp/locked")
    add_signed_alias(controller, box)
    bare = {"ansible_host": "127.0.0.1", "ansible_port": box.port, "ansible_ssh_args": "-F none"}
    hosts = {
        "signed": {},
        "locked": bare | {"ansible_private_key_file": "/tmp/locked"},
        "password": bare | {"ansible_password": {"__ansible_unsafe": PASSWORD}},
    }
    controller.write("/tmp/logins.json", json.dumps({"all": {"hosts": hosts}}))
    words = "status -i /tmp/logins.json"
    assert codes(fleet(controller, words, 1)) == dict.fromkeys(hosts) | {"locked": "login-refused"}
    with_agent = "ssh-agent sh -c 'ssh-add -q ~/.ssh/lab; exec \"$@\"' sh /src/run"
    fleet(controller, words, program=with_agent)
    report = wslcuda(controller, f"up -i /tmp/logins.json -l password {TORCH_ALONE} {flags(box)}")
    assert results(report)["import torch"] == "passed"


def test_an_inventory_with_a_script_group_vars_a_vault_and_ansible_cfg(controller, box):
    box.require_password()
    listing = json.dumps({"gpus": {"hosts": ["first", "second"]}, "_meta": {"hostvars": {}}})
    files = {
        "ansible.cfg": f"[defaults]\nremote_port = {box.port}\n",
        "hosts/script": f"#!/bin/sh\necho '{listing}'\n",
        "hosts/group_vars/gpus/plain.yml": "ansible_host: 127.0.0.1\nwslcuda_cuda: '11.6'\n"
        "ansible_become_password: '{{ vault_sudo }}'\nwslcuda_venv: '~/{{ inventory_hostname }}'\n",
        "hosts/group_vars/gpus/vault.yml": f"vault_sudo: !unsafe {json.dumps(PASSWORD)}\n",
        "password": "open sesame\n",
    }
    for name, text in files.items():
        controller.write(f"{HOME}/infra/{name}", text, "dev")
    vault = f"{TOOLS}/ansible-vault"
    controller.run(f"""
        cd infra; chmod +x hosts/script; mkdir hosts/host_vars
        {vault} encrypt --vault-password-file password hosts/group_vars/gpus/vault.yml
        {vault} encrypt_string --vault-password-file password -n wslcuda_cuda 11.7 \\
            > hosts/host_vars/second.yml
    """)
    run, words = "cd infra; /src/run", f"-i hosts --no-system --no-gpu-check {flags(box)}"
    done = controller.attempt(f"{run} plan {words}")
    assert (done.returncode, "--vault-password-file" in done.stderr) == (2, True), done.stderr
    hosts = fleet(controller, f"plan {words} -J --offline", program=run, stdin="open sesame\n")
    assert [(report["stack"]["cuda"], report["stack"]["venv"]) for report in hosts.values()] == [
        ("11.6", f"{HOME}/first"),
        ("11.7", f"{HOME}/second"),
    ]
    done = controller.attempt(f"{run} plan {words} --vault-password-file password -l third")
    assert (done.returncode, "matches third" in done.stderr) == (2, True), done.stderr
    # Another user's environment takes sudo, and so the password in the vault.
    box.root("useradd --create-home alice; chmod 700 /home/alice")
    words += " --vault-password-file password -l second --user alice --yes"
    report = wslcuda(controller, f"up {words}", program=run)
    assert (report["stack"]["venv"], results(report)["import torch"]) == (
        "/home/alice/second",
        "passed",
    )
    assert box.root("find /home/alice ! -user alice") == ""
    search = f"grep -rlF -D skip -f /dev/stdin /dev/shm /tmp/wslcuda* {HOME}/.local {HOME}/.ansible"
    assert controller.attempt(search, stdin=PASSWORD.split(" $")[0]).stdout == ""


@contextlib.contextmanager
def slow_download(controller, box, venv):
    mirrors = flags(box).replace("/torch/whl", "/slow/torch/whl")
    box.run("rm -rf ~/.cache/uv")
    words = f"up -H box {TORCH_ALONE} --venv '{venv}'"
    terminal = in_terminal(controller, f"TERM=xterm exec /src/run {words} {mirrors}")
    terminal.expect(r"downloading [\d.]+ [kM]B of 3\.0 MB")
    yield terminal
    assert results(wslcuda(controller, f"{words} {flags(box)}"))["import torch"] == "passed"


def test_progress_crosses_ssh_and_ctrl_c_stops_the_host(controller, box):
    with slow_download(controller, box, "~/stopped") as terminal:
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
        terminal.close()
        assert terminal.exitstatus == 130, terminal.before
        assert box.attempt("pgrep -a '^uv'").stdout == logins(box) == ""
        assert controller.attempt("pgrep -a '^(ssh|ansible)'; ls -d /tmp/wslcuda*").stdout == ""


def test_a_dropped_connection_is_told_and_the_next_up_carries_on(controller, box):
    with slow_download(controller, box, "~/dropped") as terminal:
        box.root("pkill -f '^sshd(-session)?: dev'")
        terminal.expect(pexpect.EOF)
        terminal.close()
        assert terminal.exitstatus == 1, terminal.before
        assert re.search(r"\[connection-lost\]", terminal.before)


def test_a_connection_that_is_not_ssh_goes_through_ansible(controller):
    plugin = """
from ansible.plugins.connection.local import Connection as Local
DOCUMENTATION = "{name: here, short_description: x, description: x, author: x, extends_documentation_fragment: [connection_pipelining], options: {become_success_timeout: {type: int, default: 10}, become_strip_preamble: {type: bool, default: true}}}"
class Connection(Local):
    transport = "here"
"""  # noqa: E501
    controller.write("/tmp/plugins/here.py", plugin)
    controller.write("/tmp/other.ini", "other ansible_connection=here\n")
    run = "ANSIBLE_CONNECTION_PLUGINS=/tmp/plugins /src/run"
    controller.root("useradd --create-home bob")
    words = f"up -i /tmp/other.ini {TORCH_ALONE} --user bob {flags(controller)}"
    report = wslcuda(controller, words, program=run)
    assert (report["name"], results(report)["import torch"]) == ("other", "passed")
    assert wslcuda(controller, words, program=run)["steps"] == []


@pytest.mark.full
def test_a_hundred_hosts_behind_one_jump_host_all_answer(controller, box):
    assert "maxstartups 10:30:100" in box.root("/usr/sbin/sshd -T")
    controller.alias("gpu*", box.port, more="ProxyJump box")
    controller.write("/tmp/many.ini", "gpu[1:100]\n")
    hosts = fleet(controller, "status -i /tmp/many.ini --timeout 60")
    assert [report["result"] for report in hosts.values()] == ["ok"] * 100


@pytest.mark.full
@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("echo wslcuda is installed here; printf '\\377'; echo noise >&2", None),
        ("read answer", "login-shell"),
        ("read -n 1 answer", "login-shell"),
        ("cat > /dev/null", "login-shell"),
        ("exec sh", "login-shell"),
        ("echo closed for the day; exit 1", "login-shell"),
    ],
)
def test_an_odd_login_shell_works_or_is_named(controller, box, line, code):
    box.run("cp ~/.bashrc /tmp/bashrc; cat - /tmp/bashrc > ~/.bashrc", stdin=line + "\n")
    add_signed_alias(controller, box)
    hosts = fleet(controller, "status -H box,signed --timeout 3", 1 if code else 0)
    # The first is reached by Fabric, and the second by OpenSSH.
    assert list(codes(hosts).values()) == [code] * 2


@pytest.mark.full
def test_a_bad_variable_fails_its_own_host_and_an_ignored_one_is_named(controller):
    controller.write(
        "/tmp/mixed.ini",
        "relative ansible_python_interpreter=python3 vault_sudo=x\n"
        "env ansible_python_interpreter='/usr/bin/env python3' vault_sudo=x\n"
        "flags ansible_become_flags=-H vault_sudo=x\n"
        "undefined\n"
        'number wslcuda_python="3.10" vault_sudo=x\n'
        "[all:vars]\nansible_host=box\nansible_become_password={{ vault_sudo }}\n",
    )
    hosts = fleet(controller, "status -i /tmp/mixed.ini", 1)
    assert [report["result"] for report in hosts.values()] == ["ok"] * 3 + ["failed"] * 2
    assert "'vault_sudo' is undefined" in hosts["undefined"]["error"]["message"]
    assert hosts["undefined"]["error"]["hint"] is None
    assert "ansible_become_flags is ignored" in hosts["flags"]["warnings"][0]


@pytest.mark.full
def test_one_host_under_two_names_does_not_wait_for_itself(controller, box):
    add_signed_alias(controller, box)
    wslcuda(box, f"up {TORCH_ALONE} --no-verify")
    hosts = fleet(controller, "undo --wait -H box,signed", 3)
    assert list(codes(hosts).values()) == ["not-confirmed", "already-running"]
