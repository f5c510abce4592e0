"""A Link is one way to a host, for the target code and for Ansible alike."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn, ParamSpec, TypeVar, cast

from wslcuda.runner.launch import Access
from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.hosts.tunnel import Tunnel
    from wslcuda.target.installers.index_config import IndexConfig
    from wslcuda.target.rpc.dispatch import Reply
    from wslcuda.target.rpc.server import Greeting, Request

Variables = Mapping[str, object]
"""A host's variables, as an inventory gives them."""

P = ParamSpec("P")
R = TypeVar("R")

SYSTEM_PYTHON = "/usr/bin/python3"
# With these codes a host's result is "unreachable".
UNREACHABLE = (
    "unreachable",
    "unknown-host-key",
    "changed-host-key",
    "login-refused",
    "login-shell",
    "connection-lost",
)
_IGNORED = {
    "become_user": "the system is changed as root, and wslcuda_user names the environment's owner",
    "become_flags": "wslcuda passes its own flags to sudo",
    "ssh_executable": "the ssh on PATH is used",
    "private_key": "name a file with ansible_private_key_file, or put the key in the agent",
}


@dataclass(frozen=True)
class Become:
    method: str = "sudo"
    program: str | None = None
    password: str | None = field(default=None, repr=False)


class Link(ABC):
    is_local = is_replay = False
    is_direct = False
    """Whether the roles' work is called without Ansible."""
    index_config: "IndexConfig | None" = None
    """The owner's own indexes, where those are known and the host cannot be asked."""

    def __init__(self, name: str, variables: Variables) -> None:
        """Keep the inventory's `variables`, of which a link reads those named ansible_*."""
        self.name, self.variables = name, variables
        self.greeting = build_blank_greeting()
        """Who we are there, and which Python and sudo it has."""
        self.become: Become | None = None
        self.is_stopped = self.is_elevated = False
        self.network = ""
        """The encoded network settings, for each call and role that downloads."""
        self.environment: dict[str, str] = {}
        """The environment variables that the roles run with."""
        self.tunnel: Tunnel | None = None
        """The way by which the host downloads from the controller, if it does."""

    @property
    def shares_loopback(self) -> bool:
        """Return whether localhost there is localhost here."""
        return self.is_local

    def build_request(self, function: str, arguments: Mapping[str, object]) -> "Request":
        return {"function": function, "arguments": dict(arguments), "network": self.network}

    def get_variable(self, *names: str) -> str | None:
        """Return the first of those ansible_* variables that is set."""
        values = (self.variables.get("ansible_" + name) for name in names)
        return next((str(value) for value in values if value not in (None, "")), None)

    @property
    def python(self) -> str:
        """Return the command that starts the host's Python, quoted as for a shell."""
        named = self.get_variable("python_interpreter") or "auto"
        # A login starts in the home, and no shell gets to expand a ~.
        named = SYSTEM_PYTHON if named.startswith("auto") else re.sub("^~/", "./", named)
        try:
            return shlex.join(shlex.split(named)) or SYSTEM_PYTHON
        except ValueError:  # A lone quote is part of a path.
            return shlex.quote(named)

    def list_ignored_variables(self) -> list[str]:
        """Name the inventory's variables that Ansible would follow, and wslcuda does not."""
        return [
            f"ansible_{name} is ignored: {why}."
            for name, why in _IGNORED.items()
            if self.get_variable(name) not in (None, "root")
        ]

    @property
    def login_password(self) -> str | None:
        return self.get_variable("ssh_password", "ssh_pass", "password")

    def build_access(self) -> Access:
        become = self.become or Become()
        variables = {"ansible_become_method": become.method, "ansible_become_exe": become.program}
        for_become = {name: value for name, value in variables.items() if value}
        return Access(
            self.name, self.prepare_connection() | for_become, self.login_password, become.password
        )

    @abstractmethod
    def prepare_connection(self) -> dict[str, object]:
        """Return the variables with which Ansible connects to this host."""

    def find_login_problem(self) -> Problem | None:
        """Log in as Ansible would, and return what stands in the way, if that can be told."""
        return None

    @abstractmethod
    def open(self) -> None: ...

    def call(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a function of `wslcuda.target` on the host, and return or raise what it does."""
        return self.call_within(None, function, *args, **kwargs)

    def call_within(
        self, limit_s: float | None, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Do as `call` does, and give up after so many seconds."""

        arguments = dict(zip(function.__code__.co_varnames, args, strict=False)) | kwargs
        return cast(R, self.invoke(get_remote_name(function), arguments, limit_s))

    @abstractmethod
    def invoke(
        self, function: str, arguments: Mapping[str, object], limit_s: float | None = None
    ) -> object:
        """Send one call, named as `package.module.function`, and wait for its answer."""

    @abstractmethod
    def try_become(self, become: Become) -> list[str] | None:
        """Try to become root. Return the lines of the refusal, or None if it is granted."""

    @abstractmethod
    def elevate(self) -> None:
        """Make further calls as root, by `become`."""

    @abstractmethod
    def watch(self, on_progress: Callable[[str], None]) -> str:
        """Open the socket to which the roles report. Return its name, or "" if there is none."""

    def stop(self) -> None:
        """Ask the roles to end at their next safe point."""
        self.is_stopped = True
        self.unwatch()

    def unwatch(self) -> None:  # noqa: B027
        """Close that socket, which ends whatever reports to it."""

    @abstractmethod
    def close(self) -> None: ...


class RootlessLink(Link):
    """Neither Ansible nor sudo can be reached over it."""

    @abstractmethod
    def _refuse(self) -> NoReturn: ...

    def prepare_connection(self) -> dict[str, object]:
        self._refuse()

    def try_become(self, become: Become) -> list[str] | None:
        self._refuse()

    def elevate(self) -> None:
        self._refuse()


def build_blank_greeting() -> "Greeting":
    """Return the greeting of a link that is not open yet, or that has no server to ask."""
    return {
        "user": "",
        "hostname": "",
        "is_root": False,
        "sudo": None,
        "lock": "",
        "network": {"proxies": {}, "certificates": []},
        "temporary": "",
        "python": "",
        "version": "",
    }


def get_remote_name(function: Callable[..., object]) -> str:
    """Return the name by which a host knows a function of `wslcuda.target`."""
    return f"{function.__module__}.{function.__name__}".removeprefix("wslcuda.target.")


def unwrap_reply(message: "Reply") -> object:
    """Return the result in a reply of the target code, or raise its Problem."""
    if "problem" in message:
        raise Problem(**message["problem"])
    return message["result"]
