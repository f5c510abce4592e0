"""Read inventories with Ansible's own programs, under the user's own Ansible settings."""

import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wslcuda.launch import workspace
from wslcuda.results import UsageError
from wslcuda.target import Json, shell

_CONFIG_FILES = ("ansible.cfg", "~/.ansible.cfg", "/etc/ansible/ansible.cfg")
# What ansible.cfg may say of SSH, and the variable that outranks it.
_SSH_SETTINGS = {
    "remote_user": "ansible_user",
    "port": "ansible_port",
    "private_key_file": "ansible_private_key_file",
    "ssh_args": "ansible_ssh_args",
    "ssh_common_args": "ansible_ssh_common_args",
    "ssh_extra_args": "ansible_ssh_extra_args",
}
# Encoded, so that Ansible neither reads the answer as a template nor shows a secret.
_RESOLVE = (
    "{{ 'wslcuda:' ~ ([inventory_hostname, query('vars', *__names[inventory_hostname])]"
    " | to_json(vault_to_text=true) | b64encode) }}"
)


@dataclass(frozen=True)
class Inventory:
    sources: Sequence[str]
    limit: str | None = None
    vault_password_file: str | None = None
    vault_password: str | None = field(default=None, repr=False)

    def hosts(self) -> dict[str, Json]:
        """Each host's ansible_* and wslcuda_* variables, decrypted and filled in."""
        limit = ["--limit=" + self.limit] if self.limit else []
        listing = _plain(json.loads(self._run("ansible-inventory", "--list", *limit)))
        every = listing.pop("_meta")["hostvars"]
        names = dict.fromkeys(name for group in listing.values() for name in group.get("hosts", []))
        if not names:
            which = f"matches {self.limit}" if self.limit else "is there"
            raise UsageError(f"no host of {', '.join(self.sources)} {which}")
        defaults = self._ssh_settings()
        hosts = {
            name: defaults
            | {
                k: v
                for k, v in every.get(name, {}).items()
                if k.startswith(("ansible_", "wslcuda_"))
            }
            for name in names
        }
        for name, values in self._resolved(hosts, limit).items():
            hosts[name] |= values
        return hosts

    def _resolved(self, hosts: dict[str, Json], limit: list[str]) -> dict[str, Json]:
        """ansible-inventory leaves templates and inline secrets as they are."""
        waiting = {
            host: [
                k for k, v in values.items() if re.search("{[{%]|__ansible_vault", json.dumps(v))
            ]
            for host, values in hosts.items()
        }
        if not any(waiting.values()):
            return {}
        words = ["-m", "debug", "-a", json.dumps({"msg": _RESOLVE}), *limit]
        said = self._run("ansible", "all", *words, "-e", json.dumps({"__names": waiting}))
        answers = (
            json.loads(base64.b64decode(each)) for each in re.findall(r'"wslcuda:(\S+)"', said)
        )
        return {host: dict(zip(waiting[host], values, strict=True)) for host, values in answers}

    def _ssh_settings(self) -> Json:
        has_file = any(os.path.isfile(os.path.expanduser(each)) for each in _CONFIG_FILES)
        if not has_file and not any(
            re.match("ANSIBLE_(CONFIG|SSH|REMOTE|PRIV)", k) for k in os.environ
        ):
            return {}
        words = ["dump", "--type", "connection", "--only-changed", "--format", "json", "ssh"]
        dump = json.loads(_output(["ansible-config", *words]))
        return {
            _SSH_SETTINGS[each["name"]]: each["value"]
            for plugin in dump
            for each in plugin.get("ssh", [])
            if each["name"] in _SSH_SETTINGS
        }

    def _run(self, program: str, *words: str) -> str:
        with self._vault_words() as vault:
            return _output([program, *words, *vault, *("--inventory=" + s for s in self.sources)])

    @contextlib.contextmanager
    def _vault_words(self) -> Iterator[list[str]]:
        if self.vault_password is None:
            yield [f"--vault-password-file={self.vault_password_file}"] * bool(
                self.vault_password_file
            )
            return
        with tempfile.TemporaryDirectory(prefix="wslcuda-") as folder:
            pipe = folder + "/password"
            os.mkfifo(pipe)
            writer = threading.Thread(target=_feed, args=[pipe, self.vault_password], daemon=True)
            writer.start()
            yield ["--vault-password-file=" + pipe]


def _feed(pipe: str, password: str) -> None:
    with contextlib.suppress(OSError), open(pipe, "w", encoding="utf-8") as file:
        file.write(password)


def _plain(value: Any) -> Any:
    """Without the wrapper that marks a text as no template."""
    if isinstance(value, dict):
        return value.get("__ansible_unsafe") or {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _output(argv: list[str]) -> str:
    environment = (
        os.environ
        | workspace.basics()
        | {
            "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
            "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
            "ANSIBLE_INVENTORY_EXPORT": "false",
            "ANSIBLE_LOAD_CALLBACK_PLUGINS": "false",
            "ANSIBLE_CALLBACK_RESULT_FORMAT": "json",
            "ANSIBLE_LOG_PATH": os.devnull,
            "ANSIBLE_VERBOSITY": "0",
            "ANSIBLE_BECOME_ASK_PASS": "false",
            "ANSIBLE_ASK_PASS": "false",
        }
    )
    try:
        done = subprocess.run(
            argv,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    except FileNotFoundError:
        raise UsageError("an inventory needs Ansible, which does not run on this system") from None
    if done.returncode != 0:
        # Not the lines that quote the file: they may hold a secret.
        said = re.findall(
            r'(?m)^(?:\[ERROR\]:|ERROR!|\[WARNING\]:| +"msg":) +(.*)', done.stderr + done.stdout
        )
        why = " ".join(dict.fromkeys(each for each in said if "wslcuda:" not in each))
        hint = "Pass -J or --vault-password-file." if re.search("vault|ecrypt", why) else None
        raise UsageError(
            f"Ansible cannot read the inventory: {shell.redact(why)[:600].rstrip('.')}", hint
        )
    return done.stdout
