"""Tags choose the roles that site.yml runs."""

import re
import shutil

import pytest
import yaml

from tests.ansible_programs import COLLECTION, run_ansible
from wslcuda.collection import ROOT

TAGS = {
    role.name: yaml.safe_load((role / "tasks/main.yml").read_text())[0]["tags"]
    for role in (ROOT / "roles").iterdir()
}
ENVIRONMENT_ROLES = {role for role, tags in TAGS.items() if "environment" in tags}


def write_yaml(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(document))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Install the real site.yml beside roles that keep their tags, but only print."""
    home = tmp_path_factory.mktemp("ansible")
    collection = home / COLLECTION
    shutil.copytree(ROOT / "playbooks", collection / "playbooks")
    shutil.copytree(ROOT / "meta", collection / "meta")
    write_yaml(
        collection / "playbooks/tasks/solve.yml",
        [{"ansible.builtin.set_fact": {"__wslcuda_roles": list(TAGS), "__wslcuda_from_cli": True}}],
    )
    (collection / "plugins").symlink_to(ROOT / "plugins")
    for role, tags in TAGS.items():
        write_yaml(
            collection / "roles" / role / "tasks/main.yml",
            [{"ansible.builtin.debug": {"msg": f"ran {role}"}, "tags": tags}],
        )
    return home


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--tags environment,cudnn", ENVIRONMENT_ROLES | {"cudnn"}),
        ("--skip-tags system,verify", ENVIRONMENT_ROLES | {"undo"}),
    ],
)
def test_tags_reach_the_roles_through_the_playbook(home, flags, expected):
    words = f"-i localhost, -c local wslcuda.gpu.site {flags}".split()
    output = run_ansible(home, "ansible-playbook", *words)
    assert set(re.findall(r"ran (\w+)", output)) == expected
