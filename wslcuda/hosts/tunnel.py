"""Forward a port of a host's loopback to one of ours, and open that again if it drops."""

import re
import subprocess
import threading
import time

from wslcuda.hosts import logins
from wslcuda.hosts.route import Route
from wslcuda.target import Problem

_OPTIONS = (
    "ControlPath=none",
    "ClearAllForwardings=no",
    "ExitOnForwardFailure=no",  # A forward in the user's own settings may be taken.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "BatchMode=yes",
    "LogLevel=INFO",
)
_RETRIES = 5
_READY = "wslcuda-ready"


class Tunnel:
    def __init__(self, route: Route, our_port: int) -> None:
        self._route, self._our_port, self._is_closed = route, our_port, False
        self.port = self.drops = 0
        self._is_open = threading.Event()
        self._process: subprocess.Popen[str] | None = None
        logins.log_in_throttled(route.first_hop, self._open)
        self._keeper = threading.Thread(target=self._keep_open, daemon=True)
        self._keeper.start()

    def is_alive(self) -> bool:
        return self._keeper.is_alive()

    def wait_until_open(self) -> bool:
        """Wait while it is being opened again, and tell whether that has succeeded."""
        while self.is_alive():
            if self._is_open.wait(0.2):
                return True
        return False

    def close(self) -> None:
        self._is_closed = True
        if self._process:
            self._process.terminate()
            self._keeper.join(5)

    def _start(self) -> "subprocess.Popen[str]":
        options = [word for option in _OPTIONS for word in ("-o", option)]
        forward = f"127.0.0.1:{self.port}:127.0.0.1:{self._our_port}"
        # cat ends with its input, so the tunnel never outlives a controller that is killed.
        argv = ["ssh", *options, *self._route.arguments, "-R", forward, "--", self._route.address]
        self._process = subprocess.Popen(
            [*argv, f"sh -c 'echo {_READY} >&2; exec cat'"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        return self._process

    def _open(self) -> None:
        process, said = self._start(), []
        for line in process.stderr or ():
            if match := re.search(rf"Allocated port (\d+) .*:{self._our_port}\b", line):
                self.port = int(match[1])
                return
            if _READY in line:  # sshd has answered the forward by now.
                break
            said.append(line.strip())
        process.terminate()
        process.communicate()
        hint = "It needs a login by key, and AllowTcpForwarding remote in the host's sshd_config."
        raise Problem("no-tunnel", "ssh cannot forward a port from this host", said[-3:], hint)

    def _keep_open(self) -> None:
        failures = 0
        while self._process:
            started_at = time.monotonic()
            for line in self._process.stderr or ():
                if f"forwarding failed for listen port {self.port}" in line:
                    self._process.terminate()  # The dropped session still holds it.
                    break
                if _READY in line:
                    self._is_open.set()
            self._is_open.clear()
            self.drops += 1
            self._process.communicate()
            failures = failures + 1 if time.monotonic() - started_at < 30 else 1
            time.sleep(0 if self._is_closed else (failures - 1) * 2)
            if self._is_closed or failures > _RETRIES:
                return
            self._start()
