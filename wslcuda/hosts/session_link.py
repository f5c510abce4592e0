"""A SessionLink calls the target code through a server that stays up on the host."""

import os
import shlex
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import cast

from wslcuda.hosts import session
from wslcuda.hosts.link import Become, Link, Variables, get_remote_name
from wslcuda.hosts.session import Session, SessionEnded
from wslcuda.target import Problem
from wslcuda.target.base import sudo


class SessionLink(Link):
    """Its first session holds the lock and the progress socket. A second may run under sudo."""

    patience_s: float | None = None

    def __init__(self, name: str, variables: Variables) -> None:
        super().__init__(name, variables)
        self._sessions: list[Session] = []
        self.was_connected = False

    @abstractmethod
    def _start(self, argv: list[str], preface: str) -> Session: ...

    def _explain(self, ended: SessionEnded) -> Problem:
        last_words = ended.stderr.strip().splitlines()[-3:]
        return Problem("probe-failed", f"wslcuda's code ended in {self.python}", last_words)

    def open(self) -> None:
        self._add_session(session.build_command(self.python), "")
        self.greeting, self.was_connected = self._sessions[0].greeting, True

    def invoke(
        self, function: str, arguments: Mapping[str, object], limit_s: float | None = None
    ) -> object:
        return self._ask(-1, function, arguments, limit_s)

    def try_become(self, become: Become) -> list[str] | None:
        if become.method != "sudo":
            return None  # Only Ansible knows how to ask the others.
        arguments = {"program": become.program, "password": become.password}
        refusal = self._ask(0, get_remote_name(sudo.find_refusal), arguments)
        return cast(list[str] | None, refusal)

    def elevate(self) -> None:
        become = self.become or Become()
        if become.method != "sudo" or not become.program:
            raise Problem("no-sudo", "this needs sudo on the host, or a login as root")
        sudo_argv, preface = sudo.build_invocation(become.program, become.password)
        # By its full path, because sudo has a PATH of its own.
        self._add_session(
            [*sudo_argv, *session.build_command(shlex.quote(self.greeting["python"]))], preface
        )
        self.is_elevated = True

    def watch(self, on_progress: Callable[[str], None]) -> str:
        name = "wslcuda-" + os.urandom(12).hex()
        self._ask(0, "watch", {"name": name})
        self._sessions[0].on_progress = on_progress
        if self.is_stopped:
            self.stop()
        return name

    def unwatch(self) -> None:
        if sessions := self._sessions:
            sessions[0].send({"function": "unwatch", "arguments": {}})

    def close(self) -> None:
        sessions, self._sessions, self.is_elevated = self._sessions, [], False
        for started in reversed(sessions):
            started.close()

    def _add_session(self, argv: list[str], preface: str) -> None:
        try:
            self._sessions.append(self._start(argv, preface))
        except SessionEnded as ended:
            raise self._explain(ended) from None

    def _ask(
        self,
        which: int,
        function: str,
        arguments: Mapping[str, object],
        limit_s: float | None = None,
    ) -> object:
        sessions = self._sessions
        if not sessions:
            raise Problem("interrupted", "interrupted")
        try:
            return sessions[which].call(self.build_request(function, arguments), limit_s)
        except SessionEnded as ended:
            raise self._explain(ended) from None
