"""Read inventories with the installed ansible-core. Nothing here connects to a host."""

import json
from pathlib import Path

import pytest

from wslcuda.hosts.inventory import Inventory
from wslcuda.results import UsageError

SECRET = "p{{ 6*7 }} $HOME 'w\"ö"
# SECRET, from ansible-vault encrypt_string with the password "open sesame".
ENCRYPTED = """\
ansible_become_password: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  33613936636333623534663030383362613838343532666634353062623033336162376238623862
  6438373135326561633733386266376239366664323434310a386462386262353036633463646230
  30383464326564646465666533653237336631626264343939316437623336623065653366306639
  6162646131363437640a646134383663666233643330376130636232383339613438306165366435
  32386333643432396564643866383664636639656434616235333332626131306130
"""


def read_hosts(inventory):
    hosts, errors = inventory.read()
    for error in errors.values():
        raise error
    return hosts


def test_templates_and_secrets_are_filled_in_and_text_stays_text(tmp_path):
    Path("hosts").write_text("plain\nodd ansible_host='{{ inventory_hostname }}.invalid' other=1\n")
    Path("host_vars").mkdir()
    Path("host_vars/odd.yml").write_text(
        f"wslcuda_venv: !unsafe {json.dumps(SECRET)}\nwslcuda_gpu: [sm_86]\n{ENCRYPTED}"
    )
    Path("ansible.cfg").write_text("[defaults]\nremote_user = deploy\nlog_path = log\n")
    assert read_hosts(Inventory(["hosts"], vault_password="open sesame")) == {
        "plain": {"ansible_user": "deploy"},
        "odd": {
            "ansible_user": "deploy",
            "ansible_host": "odd.invalid",
            "ansible_become_password": SECRET,
            "wslcuda_venv": SECRET,
            "wslcuda_gpu": ["sm_86"],
        },
    }
    assert not Path("log").exists()
    Path("ansible.cfg").unlink()  # Reading it takes two more starts of Ansible.
    with pytest.raises(UsageError, match="-J or --vault-password-file"):
        read_hosts(Inventory(["hosts"]))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "parse"),
        ("all: {hosts: {box: {ansible_host: '{{ nowhere }}'}}}", "nowhere"),
        ("all: {hosts: {box: {ansible_password: hunter2, [}}}", "parse"),
        ("all: {hosts: {}}", "no host"),
    ],
)
def test_a_bad_inventory_is_bad_usage_and_is_not_quoted(text, said):
    if text:
        Path("hosts.yml").write_text(text)
    with pytest.raises(UsageError, match=said) as caught:
        read_hosts(Inventory(["hosts.yml"]))
    assert "hunter2" not in str(caught.value)


def test_an_undefined_variable_is_the_error_of_its_own_host_and_ansible_cfg_names_the_method():
    Path("hosts").write_text(
        "well vault_sudo=x\nill\n[all:vars]\nansible_become_password={{ vault_sudo }}\n"
    )
    Path("ansible.cfg").write_text("[privilege_escalation]\nbecome_method = doas\n")
    hosts, errors = Inventory(["hosts"]).read()
    assert hosts["well"] == {"ansible_become_password": "x", "ansible_become_method": "doas"}
    assert {name: str(error) for name, error in errors.items()} == {
        "ill": "Ansible cannot read the variables of ill: 'vault_sudo' is undefined"
    }
