"""Work out how OpenSSH would reach a host. Fabric and Ansible both follow this one answer."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from wslcuda.target import Problem
from wslcuda.target.base import tempfiles

# A file of ours, and not -o, because only -F also reaches the ssh that makes a jump.
_CONFIG = """\
Host *
  StrictHostKeyChecking {checking}
  BatchMode yes
  ConnectTimeout {timeout}
  ServerAliveInterval {alive}
  ServerAliveCountMax 3
  RequestTTY no
  RemoteCommand none
  ClearAllForwardings yes
  LogLevel ERROR
"""
_USUAL_FILES = ("~/.ssh/config", "/etc/ssh/ssh_config")


class Route:
    def __init__(
        self, address: str, arguments: list[str], accept_new: bool, timeout_s: int
    ) -> None:
        """Resolve `address` with `ssh -G` and the user's own `arguments` for ssh."""
        if address.startswith("-") or not re.fullmatch(r"[\w.:%@-]+", address):
            raise Problem("bad-setting", f"{address!r} is not a host's name or address")
        self.address, self.timeout_s = address, timeout_s
        # Not TMPDIR: a socket's path must be short.
        parent = (
            tempfiles.find_temp_folder()
            if os.name == "nt"
            else tempfiles.choose_folder("/tmp", "/var/tmp")
        )
        self._folder = tempfile.TemporaryDirectory(prefix="wslcuda-ssh-", dir=parent)
        checking = "accept-new" if accept_new else "yes"
        arguments, files = _extract_config_files(arguments)
        config = Path(self._folder.name, "config")
        text = _CONFIG.format(checking=checking, timeout=timeout_s, alive=max(timeout_s // 2, 1))
        config.write_text(text + "".join(f'Include "{path}"\n' for path in files))
        self._config = ["-F", str(config)]
        self.arguments = [*self._config, "-o", "StrictHostKeyChecking=" + checking, *arguments]
        self._options = self._resolve_options()

    def get(self, name: str) -> str | None:
        return next((value for value in self._options.get(name, []) if value != "none"), None)

    def list_paths(self, name: str) -> list[str]:
        return [
            os.path.expanduser(self._expand_tokens(path)) for path in self._options.get(name, [])
        ]

    @property
    def first_hop(self) -> str:
        """Name the sshd that a connection meets first, as far as the settings tell."""
        jump = (self.get("proxyjump") or "").partition(",")[0].rpartition("@")[2]
        return self.get("proxycommand") or jump or f"{self.get('hostname')}:{self.get('port')}"

    def build_ansible_arguments(self) -> list[str]:
        """Return ssh's arguments for one shared connection: the user's master, if they keep one."""
        control_path = self.get("controlpath") or f"{self._folder.name}/master"
        sharing = (
            "ControlPath=" + control_path.replace("%", "%%"),
            "ControlMaster=auto",
            "ControlPersist=60",
        )
        return [*self.arguments, *(word for option in sharing for word in ("-o", option))]

    def build_proxy_command(self) -> list[str] | None:
        """Return the program that carries the connection, as ssh itself would start it."""
        if command := self.get("proxycommand"):
            return ["/bin/sh", "-c", "exec " + self._expand_tokens(command)]
        if not (jumps := self.get("proxyjump")):
            return None
        earlier, _, last = jumps.rpartition(",")
        hop = re.fullmatch(r"(?:ssh://)?(?:(.+)@)?\[?([^\[\]]+?)\]?(?::(\d+))?", last)
        user, host, port = hop.groups() if hop else (None, last, None)
        flags = {"-J": earlier, "-l": user, "-p": port}
        arguments = [word for flag, value in flags.items() if value for word in (flag, value)]
        target = f"[{self.get('hostname')}]:{self.get('port')}"
        return ["ssh", *self._config, *arguments, "-W", target, "--", host]

    def read_known_keys(self) -> list[tuple[str, str]]:
        """Return the host's known keys with their types; none if a marker like @revoked is set."""
        host, port = self.get("hostname"), self.get("port")
        name = self.get("hostkeyalias") or (host if port == "22" else f"[{host}]:{port}")
        lists = self.list_paths("userknownhostsfile") + self.list_paths("globalknownhostsfile")
        lines = [
            line.split()
            for path in " ".join(lists).split()
            if os.path.isfile(path)
            for line in _run(["ssh-keygen", "-F", str(name), "-f", path]).stdout.splitlines()
            if not line.startswith("#")
        ]
        if any(fields[0].startswith("@") for fields in lines) or self.get("revokedhostkeys"):
            return []
        return [(fields[1], fields[2]) for fields in lines if len(fields) > 2]

    def close(self) -> None:
        master = f"{self._folder.name}/master"
        if os.path.exists(master):
            _run(["ssh", "-F", "none", "-S", master, "-O", "exit", "--", self.address])
        self._folder.cleanup()

    def _resolve_options(self) -> dict[str, list[str]]:
        try:
            done = _run(["ssh", "-G", *self.arguments, "--", self.address])
        except FileNotFoundError:
            hint = "Install OpenSSH's client."
            raise Problem("unreachable", "there is no ssh on this machine", hint=hint) from None
        if done.returncode != 0:
            errors = done.stderr.strip().splitlines()[:3]
            raise Problem("unreachable", "ssh does not accept its settings", errors)
        options: dict[str, list[str]] = {}
        for line in done.stdout.splitlines():
            name, _, value = line.partition(" ")
            options.setdefault(name, []).append(value)
        return options

    def _expand_tokens(self, text: str) -> str:
        names = {"h": "hostname", "p": "port", "r": "user"}
        tokens = {token: self.get(name) or "" for token, name in names.items()}
        tokens |= {"%": "%", "n": self.address, "d": os.path.expanduser("~")}
        return re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), text)


def split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError as error:
        raise Problem("bad-setting", f"the inventory's SSH arguments: {error}") from None


def _extract_config_files(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return `arguments` without any -F, and the files that ssh would have read."""
    rest: list[str] = []
    files = list(_USUAL_FILES)
    stream = iter(arguments)
    for word in stream:
        if not word.startswith("-F"):
            rest.append(word)
            continue
        named = word[2:] or next(stream, "")
        files = (
            [] if named in ("none", os.devnull) else [os.path.abspath(os.path.expanduser(named))]
        )
        if not all(os.path.isfile(path) and '"' not in path for path in files):
            raise Problem("bad-setting", f"ssh cannot read its configuration file {named}")
    return rest, files


def _run(argv: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
