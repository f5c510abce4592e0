"""The private folder and the environment of one Ansible run. It reads nothing of the user's own."""

import contextlib
import json
import os
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from wslcuda import collection
from wslcuda.target import Json

_CONFIG = """\
[defaults]
deprecation_warnings = false
display_skipped_hosts = false
inject_facts_as_vars = false
nocows = true
# How long sudo may take to show its prompt on a busy machine.
timeout = 60

[connection]
pipelining = true
"""
# ansible-runner drops `settings=` when its env files are suppressed, so this is written by hand.
_RUNNER_SETTINGS = {"pexpect_timeout": 1, "suppress_ansible_output": True, "job_timeout": 24 * 3600}


class _TextDumper(yaml.SafeDumper):
    """Ansible reads variables as templates, unless they are tagged !unsafe."""


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    # Only where it matters: for some ansible-core versions the tag turns "11.7" into a number.
    return (
        dumper.represent_scalar("!unsafe", text, style='"')
        if "{" in text
        else dumper.represent_str(text)
    )


_TextDumper.add_representer(str, _represent_text)


@contextlib.contextmanager
def prepared(variables: Json) -> Iterator[Path]:
    # In memory where possible: ansible-runner writes the whole environment into its artifacts.
    parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="wslcuda-", dir=parent) as name:
        folder = Path(name)
        (folder / "env").mkdir()
        (folder / "env" / "settings").write_text(json.dumps(_RUNNER_SETTINGS))
        (folder / "ansible.cfg").write_text(_CONFIG)
        (folder / "hosts").write_text("localhost ansible_connection=local\n")
        (folder / "variables.yml").write_text(
            yaml.dump(variables, Dumper=_TextDumper, sort_keys=False)
        )
        collection.expose(folder / "collections")
        yield folder


def environment(folder: Path) -> dict[str, str]:
    return {
        # pipx and uv tool leave this venv off PATH, and another Ansible may be on it.
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", os.defpath),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_CONFIG": str(folder / "ansible.cfg"),
        "ANSIBLE_HOME": str(folder / "home"),
        "ANSIBLE_COLLECTIONS_PATH": str(folder / "collections"),
        "ANSIBLE_HOST_KEY_CHECKING": "true",
        "ANSIBLE_NOCOLOR": "1",
    }
