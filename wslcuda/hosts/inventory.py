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
from typing import TypedDict, cast

from wslcuda.hosts.link import Variables
from wslcuda.results import UsageError
from wslcuda.runner import workspace
from wslcuda.target.base import background, shell

_CONFIG_FILES = ("ansible.cfg", "~/.ansible.cfg", "/etc/ansible/ansible.cfg")
# What ansible.cfg may say, and the variable that outranks it.
_CONFIGURED = {
    "DEFAULT_BECOME_METHOD": "ansible_become_method",
    "DEFAULT_BECOME_EXE": "ansible_become_exe",
    "DEFAULT_BECOME_FLAGS": "ansible_become_flags",
    "DEFAULT_BECOME_USER": "ansible_become_user",
    "ssh_executable": "ansible_ssh_executable",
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


class _Group(TypedDict, total=False):
    """This is one entry of `ansible-inventory --list`. Only _meta has `hostvars`."""

    hosts: list[str]
    hostvars: dict[str, Variables]


@dataclass(frozen=True)
class Inventory:
    sources: Sequence[str]
    limit: str | None = None
    vault_password_file: str | None = None
    vault_password: str | None = field(default=None, repr=False)

    def read(self) -> tuple[dict[str, dict[str, object]], dict[str, UsageError]]:
        """Return each host's ansible_* and wslcuda_* variables, decrypted and filled in.

        With them comes an error for each host where one cannot be filled in.
        """
        limit = ["--limit=" + self.limit] if self.limit else []
        output = self._run("ansible-inventory", "--list", *limit)
        listing = cast(dict[str, _Group], _unwrap_unsafe(json.loads(output)))
        host_variables = listing.pop("_meta")["hostvars"]
        names = dict.fromkeys(name for group in listing.values() for name in group.get("hosts", []))
        if not names:
            which = f"matches {self.limit}" if self.limit else "is there"
            raise UsageError(f"no host of {', '.join(self.sources)} {which}")
        defaults = _read_config()
        hosts = {
            name: defaults
            | {
                key: value
                for key, value in host_variables.get(name, {}).items()
                if key.startswith(("ansible_", "wslcuda_"))
            }
            for name in names
        }
        filled, errors = self._resolve_templates(hosts, limit)
        return {name: hosts[name] | filled.get(name, {}) for name in hosts}, errors

    def _resolve_templates(
        self, hosts: dict[str, dict[str, object]], limit: list[str]
    ) -> tuple[dict[str, dict[str, object]], dict[str, UsageError]]:
        """Fill in the templates and inline secrets, which ansible-inventory leaves as they are."""
        waiting = {
            host: [
                key
                for key, value in values.items()
                if re.search("{[{%]|__ansible_vault", json.dumps(value))
            ]
            for host, values in hosts.items()
        }
        if not any(waiting.values()):
            return {}, {}
        arguments = ["-m", "debug", "-a", json.dumps({"msg": _RESOLVE}), *limit]
        arguments += ["-e", json.dumps({"__names": waiting})]
        output = self._run("ansible", "all", *arguments, hosts_may_fail=True)
        answers = (
            json.loads(base64.b64decode(encoded))
            for encoded in re.findall(r'"wslcuda:(\S+)"', output)
        )
        filled = {host: dict(zip(waiting[host], values, strict=True)) for host, values in answers}
        failures = dict(re.findall(r"(?ms)^(\S+) \| FAILED! => (\{.*?^\})", output))
        errors = {
            host: _explain(f"the variables of {host}", failures.get(host, ""))
            for host in waiting
            if waiting[host] and host not in filled
        }
        for error in errors.values():
            if error.error.hint:  # The vault's password is no one host's trouble.
                raise error
        return filled, errors

    def _run(self, program: str, *arguments: str, hosts_may_fail: bool = False) -> str:
        with self._provide_vault_arguments() as vault:
            sources = ("--inventory=" + source for source in self.sources)
            return _run_ansible([program, *arguments, *vault, *sources], hosts_may_fail)

    @contextlib.contextmanager
    def _provide_vault_arguments(self) -> Iterator[list[str]]:
        if self.vault_password is None:
            path = self.vault_password_file
            yield [f"--vault-password-file={path}"] if path else []
            return
        with tempfile.TemporaryDirectory(prefix="wslcuda-") as folder:
            pipe = folder + "/password"
            os.mkfifo(pipe)
            writer = threading.Thread(
                target=_write_password, args=[pipe, self.vault_password], daemon=True
            )
            writer.start()
            yield ["--vault-password-file=" + pipe]


def _read_config() -> dict[str, object]:
    """Return what ansible.cfg says of SSH and of becoming root, as variables."""
    has_file = any(os.path.isfile(os.path.expanduser(path)) for path in _CONFIG_FILES)
    pattern = "ANSIBLE_(CONFIG|SSH|REMOTE|PRIV|BECOME)"
    if not has_file and not any(re.match(pattern, name) for name in os.environ):
        return {}
    dump = ["ansible-config", "dump", "--only-changed", "--format", "json"]
    wait_for_core = background.start(_run_ansible, dump)
    plugins = json.loads(_run_ansible([*dump, "--type", "connection", "ssh"]))
    settings = [
        *(setting for plugin in plugins for setting in plugin.get("ssh", [])),
        *json.loads(wait_for_core()),
    ]
    return {
        _CONFIGURED[setting["name"]]: setting["value"]
        for setting in settings
        if setting.get("name") in _CONFIGURED
    }


def _write_password(pipe: str, password: str) -> None:
    with contextlib.suppress(OSError), open(pipe, "w", encoding="utf-8") as file:
        file.write(password)


def _unwrap_unsafe(value: object) -> object:
    """Remove the wrappers that mark a text as no template."""
    if isinstance(value, dict):
        return value.get("__ansible_unsafe") or {
            key: _unwrap_unsafe(item) for key, item in value.items()
        }
    return list(map(_unwrap_unsafe, value)) if isinstance(value, list) else value


def _run_ansible(argv: list[str], hosts_may_fail: bool = False) -> str:
    environment = (
        os.environ
        | workspace.build_base_environment()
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
    if done.returncode != 0 and not (hosts_may_fail and " | FAILED! => " in done.stdout):
        raise _explain("the inventory", done.stderr + done.stdout)
    return done.stdout


def _explain(what: str, output: str) -> UsageError:
    # Not the lines that quote the file: they may hold a secret.
    messages = re.findall(r'(?m)^(?:\[ERROR\]:|ERROR!|\[WARNING\]:| +"msg":) +(.*)', output)
    why = " ".join(dict.fromkeys(message for message in messages if "wslcuda:" not in message))
    if undefined := re.search(r"'\w+' is undefined|has no attribute '\w+'", output):
        why = undefined.group()
    lacks_password = not undefined and re.search("vault|ecrypt", why)
    hint = "Pass -J or --vault-password-file." if lacks_password else None
    return UsageError(f"Ansible cannot read {what}: {shell.redact(why)[:600].rstrip('.')}", hint)
