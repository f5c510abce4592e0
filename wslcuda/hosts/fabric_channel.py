"""Connect with Fabric along a Route. Left to itself, Fabric would accept any host key."""

import contextlib
import logging
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterable

import fabric
import paramiko

from wslcuda.hosts.route import Route
from wslcuda.hosts.session import SessionEnded
from wslcuda.target.base import tempfiles

# Or a failed connection prints a traceback of its own.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class NeedsOpenSsh(Exception):
    """Fabric did not get in, where OpenSSH might, or would say better why not."""


class _KnownKeysOnly(paramiko.MissingHostKeyPolicy):
    def __init__(self, known: list[tuple[str, str]]) -> None:
        self._known = known

    def missing_host_key(
        self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey
    ) -> None:
        if (key.get_name(), key.get_base64()) not in self._known:
            raise NeedsOpenSsh


class _QuickAckSocket(socket.socket):
    """sshd holds a short message back until its last is acknowledged, which Linux delays 40 ms."""

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        received = super().recv(size, flags)
        if sys.platform == "linux":
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return received


class Connection:
    def __init__(self, route: Route, known: list[tuple[str, str]], password: str | None) -> None:
        self._route = route
        self._proxy: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        self._proxy_errors = tempfiles.open_anonymous()
        self._fabric = fabric.Connection(
            "host",  # Fabric would read a user and a port out of the real name.
            user=route.get("user"),
            port=int(route.get("port") or 22),
            config=fabric.Config(lazy=True, ssh_config=paramiko.SSHConfig()),
            connect_timeout=route.timeout_s,
            connect_kwargs=_build_login_options(route, known, password),
        )
        self._fabric.host = route.get("hostname")
        self._fabric.client.set_missing_host_key_policy(_KnownKeysOnly(known))

    def open(self) -> None:
        started_at = time.monotonic()
        try:
            argv = self._route.build_proxy_command()
            self._socket = self._connect_through_proxy(argv) if argv else self._connect_directly()
            self._fabric.connect_kwargs["sock"] = self._socket
            self._fabric.open()
        except (paramiko.SSHException, OSError, EOFError, ValueError, NeedsOpenSsh) as error:
            proxy_errors = self.close()
            if time.monotonic() - started_at >= self._route.timeout_s:
                raise SessionEnded(
                    255, proxy_errors or f"No answer in {self._route.timeout_s} s."
                ) from None
            raise NeedsOpenSsh from error

    def start(self, argv: list[str]) -> "_Channel":
        try:
            channel = self._fabric.transport.open_session(timeout=self._route.timeout_s)
            channel.exec_command(shlex.join(argv))
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise SessionEnded(255, str(error)) from None
        return _Channel(channel)

    def close(self) -> str:
        """Close the connection, and return what the proxy wrote to standard error."""
        self._fabric.client.close()
        if self._socket:
            self._socket.close()
        if self._proxy:
            self._proxy.terminate()
            self._proxy.wait()
        with self._proxy_errors as errors:
            errors.seek(0)
            return errors.read().decode(errors="replace")

    def _connect_directly(self) -> socket.socket:
        address = (self._fabric.host, self._fabric.port)
        connection = _QuickAckSocket(
            fileno=socket.create_connection(address, self._route.timeout_s).detach()
        )
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _connect_through_proxy(self, argv: list[str]) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self._proxy = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._proxy_errors,
                start_new_session=True,
            )
        return ours


def _build_login_options(
    route: Route, known: list[tuple[str, str]], password: str | None
) -> dict[str, object]:
    kinds = {kind for kind, _ in known}
    if "ssh-rsa" in kinds:
        kinds |= {"rsa-sha2-512", "rsa-sha2-256"}
    offered = paramiko.Transport._preferred_keys  # type: ignore[attr-defined]
    return {
        "key_filename": [path for path in route.list_paths("identityfile") if os.path.isfile(path)],
        "look_for_keys": False,
        "allow_agent": route.get("identitiesonly") != "yes",
        "password": password,
        # Or the host may show a key of a type that we have none of.
        "disabled_algorithms": {"keys": [kind for kind in offered if kind not in kinds]},
        "banner_timeout": route.timeout_s,
        "auth_timeout": route.timeout_s,
    }


class _Channel:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def write(self, data: bytes) -> None:
        self._channel.sendall(data)

    def read_lines(self) -> Iterable[bytes]:
        return self._channel.makefile("rb", 1 << 16)

    def close(self) -> SessionEnded:
        channel = self._channel
        with contextlib.suppress(OSError, EOFError):
            channel.shutdown_write()
        channel.status_event.wait(2)  # So that its lock is free when we return.
        stderr = channel.recv_stderr(1 << 16) if channel.recv_stderr_ready() else b""
        status = channel.exit_status if channel.exit_status >= 0 else None
        with contextlib.suppress(OSError, EOFError):
            channel.close()
        return SessionEnded(status, stderr.decode(errors="replace"))
