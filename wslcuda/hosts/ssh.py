"""Reach a host over SSH: through Fabric where that gets in, else through OpenSSH's own client.

Fabric connects only to a host whose key is known. OpenSSH has the last word on the rest: new keys,
certificates, and the logins that Fabric lacks.
"""

import os
import re
import shlex
from typing import TYPE_CHECKING

from wslcuda.hosts import bootstrap, logins, route
from wslcuda.hosts.link import Variables
from wslcuda.hosts.route import Route
from wslcuda.hosts.session import INPUT_EATEN, Process, Session, SessionEnded
from wslcuda.hosts.session_link import SessionLink
from wslcuda.settings import networks
from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.hosts.fabric_channel import Connection
    from wslcuda.hosts.tunnel import Tunnel

_SSH_FAILED = 255
_NOT_FOUND = 127


class SshLink(SessionLink):
    def __init__(self, name: str, variables: Variables, accept_new: bool, timeout_s: int) -> None:
        super().__init__(name, variables)
        self._accept_new, self._timeout_s = accept_new, timeout_s
        # It also bounds the login, which the time-out does not.
        self.patience_s = 2 * timeout_s
        self._route: Route | None = None
        self._fabric: Connection | None = None

    def open(self) -> None:
        address = self.get_variable("ssh_host", "host") or self.name
        self._route = Route(address, self._build_ssh_arguments(), self._accept_new, self._timeout_s)
        logins.log_in_throttled(self._route.first_hop, self._log_in)

    def _log_in(self) -> None:
        if self._fabric:
            self._fabric.close()
        self._fabric = None
        was_known = self._try_fabric()
        try:
            super().open()
        except Problem as problem:
            # OpenSSH has stored the new key, but only Fabric has the password.
            is_half_way = problem.code == "login-refused" and self.login_password
            if was_known or not is_half_way or not self._try_fabric():
                raise
            super().open()

    @property
    def shares_loopback(self) -> bool:
        way = self._route
        return bool(
            way
            and not way.build_proxy_command()
            and networks.is_loopback(way.get("hostname") or "")
        )

    def prepare_connection(self) -> dict[str, object]:
        assert self._route is not None
        if self._route.build_proxy_command() and not self.login_password:
            self.find_login_problem()  # This starts the master. Ansible will report any problem.
        arguments = self._route.build_ansible_arguments()
        if self.login_password:
            arguments = ["-o", "BatchMode=no", *arguments]
        return {
            "ansible_connection": "ssh",
            "ansible_host": self._route.address,
            "ansible_ssh_args": shlex.join(arguments),
            # sftp and scp give some of ssh's flags other meanings.
            "ansible_ssh_transfer_method": "piped",
        }

    def find_login_problem(self) -> Problem | None:
        assert self._route is not None
        try:
            logins.log_in_throttled(self._route.first_hop, self._start_master)
        except Problem as problem:
            # This ssh was not given the password.
            return None if self.login_password and problem.code == "login-refused" else problem
        return None

    def close(self) -> None:
        super().close()
        fabric, known_route, self._fabric = self._fabric, self._route, None
        if fabric:
            fabric.close()
        if known_route:
            known_route.close()

    def open_tunnel(self, our_port: int) -> "Tunnel":
        from wslcuda.hosts.tunnel import Tunnel

        assert self._route is not None
        return Tunnel(self._route, our_port)

    def _start_master(self) -> None:
        """Open the connection that Ansible will share, since it would not wait its turn."""
        assert self._route is not None
        ssh = ["ssh", *self._route.build_ansible_arguments(), "--", self._route.address, "true"]
        ended = Process(ssh).close(self.patience_s or 0)
        if ended.status == _SSH_FAILED:
            raise explain(ended.stderr, was_connected=False)

    def _build_ssh_arguments(self) -> list[str]:
        key = self.get_variable("ssh_private_key_file", "private_key_file")
        flags = {
            "-l": self.get_variable("ssh_user", "user"),
            "-p": self.get_variable("ssh_port", "port"),
            "-i": key and os.path.abspath(os.path.expanduser(key)),
        }
        named = [word for flag, value in flags.items() if value for word in (flag, value)]
        texts = (
            self.get_variable(name) or ""
            for name in ("ssh_args", "ssh_common_args", "ssh_extra_args")
        )
        return [*named, *(word for text in texts for word in route.split(text))]

    def _try_fabric(self) -> bool:
        """Connect with Fabric if it can, and return whether the host's key is known."""
        from wslcuda.hosts import fabric_channel

        assert self._route is not None
        bootstrap.start_packing()  # Beside the login: it would slow the import above.
        known = self._route.read_known_keys()
        # Windows has no sh for a ProxyCommand, and takes no socket for a program's input.
        if known and not (os.name == "nt" and self._route.build_proxy_command()):
            connection = fabric_channel.Connection(self._route, known, self.login_password)
            try:
                connection.open()
                self._fabric = connection
            except fabric_channel.NeedsOpenSsh:
                pass
            except SessionEnded as ended:
                raise self._explain(ended) from None
        return bool(known)

    def _start(self, argv: list[str], preface: str) -> Session:
        assert self._route is not None
        if self._fabric:
            return Session(self._fabric.start(argv), self.patience_s, preface)
        ssh = ["ssh", *self._route.arguments, "--", self._route.address, shlex.join(argv)]
        return Session(Process(ssh), self.patience_s, preface)

    def _explain(self, ended: SessionEnded) -> Problem:
        if ended.status == _NOT_FOUND:
            hint = "Install python3 there, or name another with ansible_python_interpreter."
            return Problem("no-such-python", f"the host has no {self.python}", hint=hint)
        if ended.status == INPUT_EATEN:
            return _explain_login_shell("reads the input that is meant for Python", [])
        if ended.status not in (None, _SSH_FAILED) and not (
            self.was_connected or ended.stderr.strip()
        ):
            return _explain_login_shell("ends without starting Python", ended.noise)
        if ended.status not in (None, _SSH_FAILED):
            return super()._explain(ended)
        return explain(ended.stderr, was_connected=self.was_connected)


def _explain_login_shell(what: str, evidence: list[str]) -> Problem:
    hint = (
        "See what ssh HOST true does. In ~/.bashrc, put any read, exec or exit below the line "
        "that returns for a shell that is not interactive."
    )
    return Problem("login-shell", f"the host's login shell {what}", evidence, hint)


def explain(stderr: str, was_connected: bool) -> Problem:
    """Turn what OpenSSH printed, about the host or a jump host, into a Problem."""
    lines = [line.strip() for line in stderr.splitlines() if line.strip(" @\r")]
    if "HAS CHANGED" in stderr or "REVOKED" in stderr:
        evidence = [
            line for line in lines if re.match("Offending|Host key for|.* was revoked", line)
        ]
        hint = "If the host was reinstalled, check its key and remove the old one: ssh-keygen -R"
        return Problem(
            "changed-host-key", "the host's SSH key is not the known one", evidence, hint
        )
    if unknown := [line for line in lines if "host key is known" in line]:
        hint = "Check it by logging in once with ssh, or pass --accept-new-host-keys."
        return Problem("unknown-host-key", "the host's SSH key is unknown", unknown, hint)
    if denied := [line for line in lines if "Permission denied" in line or "Too many auth" in line]:
        hint = "Check the user and the key. A key with a passphrase must be in the agent: ssh-add"
        return Problem("login-refused", "the host refused the login", denied, hint)
    if was_connected:
        return Problem("connection-lost", "the host stopped answering", lines[:3])
    return Problem("unreachable", "the host does not answer", lines[:3])
