"""The hosts that a call names, and work on all of them in which one's trouble stays its own."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic

from wslcuda.hosts.link import UNREACHABLE, Link
from wslcuda.results import LOCALHOST, Error, Event, HostReport, HostT, UsageError
from wslcuda.settings import locations, sources
from wslcuda.settings.request import Request, Verb
from wslcuda.target import Json, Problem
from wslcuda.target.base import failure_hints, system

_AT_ONCE = 32
_USAGE = ("bad-setting", "unknown-user")
_FAILURES = ("probe-failed", "system-error", "interrupted")


@dataclass(eq=False)
class FleetHost(Generic[HostT]):
    request: Request
    link: Link
    report: HostT
    is_alone: bool = False

    @property
    def is_ok(self) -> bool:
        return self.report.result == "ok"

    @contextlib.contextmanager
    def catch_problems(self, has_begun: bool = False) -> Iterator[None]:
        """A Problem becomes this host's result. Unless it `has_begun` to change, a refusal."""
        has_begun |= isinstance(self.report, HostReport) and self.report.changed
        try:
            try:
                yield
            except OSError as error:
                raise failure_hints.from_os_error(error) from None
        except Problem as problem:
            if problem.code in _USAGE and self.is_alone and not has_begun:
                raise UsageError(problem.message, problem.hint) from None
            is_failure = has_begun or problem.code in _FAILURES
            self.report.error = Error.from_problem(problem)
            self.report.result = "failed" if is_failure else "refused"
            if problem.code in UNREACHABLE:
                self.report.result = "unreachable"


@contextlib.contextmanager
def open_hosts(
    given: Mapping[str, object],
    config: sources.Config,
    verb: Verb,
    new_report: Callable[[str], HostT],
    vault_password: str | None = None,
) -> Iterator[list[FleetHost[HostT]]]:
    """Not yet connected. Whatever is, is closed at the end."""
    common = sources.gather(given, config, verb)
    found, errors = _list_hosts(common, vault_password)
    members = []
    for name, (variables, narrowed) in found.items():
        request = replace(common, **narrowed)
        try:
            if name not in errors and (common.host or common.inventory):
                request = replace(sources.gather(given, config, verb, variables, name), **narrowed)
        except UsageError as error:
            errors[name] = error
        link = _create_link(name, variables, request)
        member = FleetHost(request, link, new_report(link.name), is_alone=len(found) == 1)
        if name in errors:
            member.report.result, member.report.error = "failed", errors[name].error
        members.append(member)
    if len(errors) == len(members):
        raise next(iter(errors.values()))
    try:
        yield members
    finally:
        WorkerPool([member.link.close for member in members], _AT_ONCE).join()


def run_on_all(
    members: Sequence[FleetHost[HostT]],
    work: Callable[[FleetHost[HostT]], object],
    emit: Callable[[Event], None],
) -> None:
    """In parallel, on those that are still well. Only for work that may be cut short."""

    def run(member: FleetHost[HostT]) -> None:
        with member.catch_problems():
            work(member)
        if not member.is_ok:
            emit(Event("ended", host=member.link.name, text=member.report.result))

    WorkerPool([partial(run, member) for member in members if member.is_ok], _AT_ONCE).join()


@dataclass
class WorkerPool:
    """Jobs on daemon threads: after Ctrl-C, a host that hangs must not keep the program alive."""

    jobs: list[Callable[[], None]]
    at_once: int
    _errors: list[BaseException] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._waiting = list(reversed(self.jobs))
        self._done = [threading.Event() for _ in range(min(self.at_once, len(self.jobs)))]
        for done in self._done:
            threading.Thread(target=self._work, args=[done], daemon=True).start()

    def join(self, on_interrupt: Callable[[], None] | None = None) -> None:
        """With `on_interrupt`, a KeyboardInterrupt calls it and the wait goes on."""
        while running := [done for done in self._done if not done.is_set()]:
            try:
                running[0].wait(0.2)
            except KeyboardInterrupt:
                if on_interrupt is None:
                    self._waiting.clear()
                    raise
                on_interrupt()
        if self._errors:
            raise self._errors[0]

    def _work(self, done: threading.Event) -> None:
        while True:
            try:
                job = self._waiting.pop()
            except IndexError:
                done.set()
                return
            try:
                job()
            except BaseException as error:
                self._errors.append(error)


def _list_hosts(
    request: Request, vault_password: str | None
) -> tuple[dict[str, tuple[Json, Json]], dict[str, UsageError]]:
    """By name: the variables, and the settings that narrow a suggested command to that host.

    With them come the errors of the hosts whose variables cannot be read.
    """
    if not request.host and not request.inventory:
        return {LOCALHOST: ({"ansible_connection": "local"}, {})}, {}
    hosts: dict[str, tuple[Json, Json]] = {}
    errors: dict[str, UsageError] = {}
    if request.inventory:
        from wslcuda.hosts.inventory import Inventory

        listed, errors = Inventory(
            request.inventory, request.limit, request.vault_password_file, vault_password
        ).read()
        typed = (*request.typed, "limit")
        hosts = {
            name: (listed[name], {"host": (), "limit": name, "typed": typed}) for name in listed
        }
    for name in request.host:
        user, address, port = locations.split_host(name)
        variables = {"ansible_user": user, "ansible_host": address, "ansible_port": port}
        hosts.setdefault(name, (variables, {"host": (name,), "inventory": (), "limit": None}))
    return hosts, errors


def _create_link(name: str, variables: Json, request: Request) -> Link:
    if request.from_:
        from wslcuda.hosts.replay import Replay

        return Replay(request.from_)
    kind = str(variables.get("ansible_connection") or "ssh").removeprefix("ansible.builtin.")
    # `pick` gives up no rights and holds no lock, so it can spare itself a second Python.
    if kind == "local" and (request.verb == "pick" or not system.IS_LINUX):
        from wslcuda.hosts.in_process import InProcessLink

        return InProcessLink(name, variables)
    if kind == "local":
        from wslcuda.hosts.local import LocalLink

        return LocalLink(name, variables)
    if kind in ("ssh", "smart", "paramiko", "paramiko_ssh"):
        from wslcuda.hosts.ssh import SshLink

        return SshLink(name, variables, request.accept_new_host_keys, request.timeout)
    from wslcuda.hosts.through_ansible import AnsibleLink

    return AnsibleLink(name, variables)
