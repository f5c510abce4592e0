"""One way to a host, for the target code and for Ansible alike."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wslcuda.hosts import session
from wslcuda.hosts.session import Ended, Session
from wslcuda.launch import Access
from wslcuda.target import Json, Problem, sudo

SYSTEM_PYTHON = "/usr/bin/python3"
# With these codes a host's result is "unreachable".
UNREACHABLE = (
    "unreachable",
    "unknown-host-key",
    "changed-host-key",
    "login-refused",
    "connection-lost",
)


@dataclass(frozen=True)
class Become:
    method: str = "sudo"
    program: str | None = None
    password: str | None = field(default=None, repr=False)


class Link(ABC):
    is_local = is_replay = False
    is_direct = False
    """Whether the roles' work is called without Ansible."""

    def __init__(self, name: str, variables: Json) -> None:
        """`variables` are the inventory's, of which a link reads those named ansible_*."""
        self.name, self.variables = name, variables
        self.greeting: Json = {}
        """Who we are there, and which Python and sudo it has."""
        self.become: Become | None = None
        self.is_stopped = self.is_elevated = False
        self.network = ""
        """Encoded, for each call and role that downloads."""
        self.environment: dict[str, str] = {}
        """What the roles' work runs with."""

    @property
    def shares_loopback(self) -> bool:
        """Whether localhost there is localhost here."""
        return self.is_local

    def request(self, function: str, arguments: Json) -> Json:
        return {"function": function, "arguments": arguments, "network": self.network}

    def setting(self, *names: str) -> str | None:
        """Of several names for one thing, the first that is set."""
        values = (self.variables.get("ansible_" + name) for name in names)
        return next((str(each) for each in values if each not in (None, "")), None)

    @property
    def python(self) -> str:
        named = self.setting("python_interpreter") or ""
        return named if named.startswith("/") and " " not in named else SYSTEM_PYTHON

    @property
    def login_password(self) -> str | None:
        return self.setting("ssh_password", "ssh_pass", "password")

    def access(self) -> Access:
        become = self.become or Become()
        variables = {"ansible_become_method": become.method, "ansible_become_exe": become.program}
        own = {name: value for name, value in variables.items() if value}
        return Access(self.name, self.connection() | own, self.login_password, become.password)

    @abstractmethod
    def connection(self) -> Json:
        """Ansible's variables for it."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def call(self, function: str, limit_s: float | None = None, **arguments: object) -> Any:
        """Run `module.function` of the target code, and return its result or raise its Problem."""

    @abstractmethod
    def refusal(self, become: Become) -> list[str] | None:
        """What it says against granting root; None if it does."""

    @abstractmethod
    def elevate(self) -> None:
        """Make further calls as root, by `become`."""

    @abstractmethod
    def watch(self, on_progress: Callable[[str], None]) -> str:
        """The name of the socket to which the roles report; empty if there is none."""

    def stop(self) -> None:
        """Ask the roles to end at their next safe point."""
        self.is_stopped = True

    @abstractmethod
    def close(self) -> None: ...


class SessionLink(Link):
    """Its first session holds the lock and the watcher; a second one may run under sudo."""

    patience_s: float | None = None

    def __init__(self, name: str, variables: Json) -> None:
        super().__init__(name, variables)
        self._sessions: list[Session] = []

    @abstractmethod
    def _start(self, argv: list[str], preface: str) -> Session: ...

    def _explain(self, ended: Ended) -> Problem:
        last_words = ended.said.strip().splitlines()[-3:]
        return Problem("probe-failed", f"wslcuda's code ended in {self.python}", last_words)

    def open(self) -> None:
        self._add(session.command(self.python), "")
        self.greeting = self._sessions[0].greeting

    def call(self, function: str, limit_s: float | None = None, **arguments: object) -> Any:
        return self._ask(-1, function, arguments, limit_s)

    def refusal(self, become: Become) -> list[str] | None:
        if become.method != "sudo":
            return None  # Only Ansible knows how to ask the others.
        arguments = {"program": become.program, "password": become.password}
        said: list[str] | None = self._ask(0, "sudo.refusal", arguments)
        return said

    def elevate(self) -> None:
        become = self.become or Become()
        if become.method != "sudo" or not become.program:
            raise Problem("no-sudo", "this needs sudo on the host, or a login as root")
        words, preface = sudo.invocation(become.program, become.password)
        self._add([*words, *session.command(self.python)], preface)
        self.is_elevated = True

    def watch(self, on_progress: Callable[[str], None]) -> str:
        name = "wslcuda-" + secrets.token_hex(12)
        self._ask(0, "watch", {"name": name})
        self._sessions[0].on_progress = on_progress
        if self.is_stopped:
            self.stop()
        return name

    def stop(self) -> None:
        super().stop()
        for each in self._sessions[:1]:
            each.send({"function": "unwatch"})

    def close(self) -> None:
        sessions, self._sessions, self.is_elevated = self._sessions, [], False
        for each in reversed(sessions):
            each.close()

    def _add(self, argv: list[str], preface: str) -> None:
        try:
            self._sessions.append(self._start(argv, preface))
        except Ended as ended:
            raise self._explain(ended) from None

    def _ask(self, which: int, function: str, arguments: Json, limit_s: float | None = None) -> Any:
        sessions = self._sessions
        if not sessions:
            raise Problem("interrupted", "interrupted")
        try:
            return sessions[which].call(self.request(function, arguments), limit_s)
        except Ended as ended:
            raise self._explain(ended) from None
