"""Call the target code in this very process: on Windows, on macOS, and for `pick`."""

import contextlib
import json
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import IO, NoReturn

from wslcuda.hosts.link import RootlessLink, Variables, unwrap_reply
from wslcuda.target import Problem
from wslcuda.target.base import system


class InProcessLink(RootlessLink):
    is_local = is_direct = True

    def __init__(self, name: str, variables: Variables) -> None:
        super().__init__(name, variables)
        self._lock: IO[bytes] | None = None
        self._forget: Callable[[], None] = lambda: None

    def open(self) -> None:
        from wslcuda.target.base import tempfiles
        from wslcuda.target.net import network

        self.greeting |= {
            "user": system.find_owner()["name"],
            "hostname": platform.node(),
            "network": network.read_ambient(),
            "temporary": tempfiles.find_temp_folder(),
        }

    def invoke(
        self, function: str, arguments: Mapping[str, object], limit_s: float | None = None
    ) -> object:
        from wslcuda.target.rpc import dispatch

        if function == "base.host_lock.take":
            self._take_lock()
            return None
        # Through JSON, as on any other link, so that neither side keeps the other's objects.
        with _scope_environment(self.environment):
            answer = dispatch.answer(function, json.loads(json.dumps(arguments)), self.network)
        return unwrap_reply(json.loads(json.dumps(answer)))

    def watch(self, on_progress: Callable[[str], None]) -> str:
        from wslcuda.target.base import cli_socket

        def listen(message: str) -> bool:
            on_progress(message)
            return not self.is_stopped

        cli_socket.in_process[:] = [listen]
        self._forget = cli_socket.in_process.clear
        return ""

    def close(self) -> None:
        self._forget()
        if self._lock:
            self._lock.close()

    def _refuse(self) -> NoReturn:
        raise Problem("unsupported-system", "this needs Linux")

    def _take_lock(self) -> None:
        from wslcuda.target.base import host_lock, tempfiles

        self._lock = open(tempfiles.find_temp_folder() + "/wslcuda.lock", "ab")  # noqa: SIM115
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(self._lock.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self._lock.close()
            hint = host_lock.HINT
            raise Problem("already-running", "another wslcuda up is running", hint=hint) from None


@contextlib.contextmanager
def _scope_environment(more: dict[str, str]) -> Iterator[None]:
    """Add environment variables, and restore them all afterwards: a call sets proxies too."""
    before = dict(os.environ)
    os.environ.update(more)
    try:
        yield
    finally:
        for name in set(os.environ) - set(before):
            del os.environ[name]
        os.environ.update(
            {name: value for name, value in before.items() if os.environ.get(name) != value}
        )
