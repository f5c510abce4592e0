"""Set up the private folder and the environment of one Ansible run."""

import contextlib
import json
import os
import re
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from wslcuda import collection
from wslcuda.target.base import tempfiles

_CONFIG = """\
[defaults]
deprecation_warnings = false
display_skipped_hosts = false
inject_facts_as_vars = false
no_target_syslog = true
nocows = true
# How long sudo may take to show its prompt on a busy machine.
timeout = 60

[connection]
pipelining = true
"""
_USUAL_COLLECTIONS = "~/.ansible/collections:/usr/share/ansible/collections"
# ansible-runner drops `settings=` when its env files are suppressed, so this is written by hand.
_RUNNER_SETTINGS = {"pexpect_timeout": 1, "suppress_ansible_output": True, "job_timeout": 24 * 3600}


def _dump_yaml(document: Mapping[str, object]) -> str:
    """Return YAML in which text is tagged !unsafe where Ansible would read it as a template."""
    import yaml

    def represent(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
        # Only where it matters: for some ansible-core versions the tag turns "11.7" into a number.
        if "{" in text:
            return dumper.represent_scalar("!unsafe", text, style='"')
        return dumper.represent_str(text)

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(str, represent)
    return yaml.dump(document, Dumper=Dumper, sort_keys=False)


@contextlib.contextmanager
def create(host: str, variables: dict[str, object]) -> Iterator[Path]:
    # In memory where possible: ansible-runner writes the whole environment into its artifacts.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="wslcuda-", dir=parent) as name:
        folder = Path(name)
        (folder / "env").mkdir()
        (folder / "env" / "settings").write_text(json.dumps(_RUNNER_SETTINGS))
        (folder / "ansible.cfg").write_text(_CONFIG)
        # Ansible would read a port or a range out of the name.
        inventory = {"all": {"hosts": {re.sub(r"[^\w.-]", "_", host): variables}}}
        (folder / "hosts.yml").write_text(_dump_yaml(inventory))
        collection.expose(folder / "collections")
        yield folder


def build_base_environment() -> dict[str, str]:
    """Return the variables that any of Ansible's programs needs."""
    return {
        # pipx and uv tool leave this venv off PATH, and another Ansible may be on it.
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", os.defpath),
        "LC_ALL": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "ANSIBLE_NOCOLOR": "1",
        "TMPDIR": tempfiles.find_temp_folder(),
    }


def build_environment(folder: Path) -> dict[str, str]:
    # After ours, the user's own: a connection plugin may be there.
    theirs = os.environ.get("ANSIBLE_COLLECTIONS_PATH") or _USUAL_COLLECTIONS
    return build_base_environment() | {
        "ANSIBLE_CONFIG": str(folder / "ansible.cfg"),
        "ANSIBLE_HOME": str(folder / "home"),
        "ANSIBLE_COLLECTIONS_PATH": f"{folder / 'collections'}:{theirs}",
        "ANSIBLE_HOST_KEY_CHECKING": "true",
    }
