"""List the hosts that a call names, and run work on them in parallel, isolating failures."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypedDict

from wslcuda.hosts.link import UNREACHABLE, Link
from wslcuda.results import LOCALHOST, Error, Event, HostReport, HostT, UsageError
from wslcuda.settings import locations, sources
from wslcuda.settings.request import Request, Verb
from wslcuda.target import Problem
from wslcuda.target.base import failure_hints, system

_AT_ONCE = 32
_USAGE = ("bad-setting", "unknown-user")
_FAILURES = ("probe-failed", "system-error", "interrupted")


class _Narrowing(TypedDict, total=False):
    """These settings narrow a suggested command to one host."""

    host: tuple[str, ...]
    inventory: tuple[str, ...]
    limit: str | None
    typed: tuple[str, ...]


_ListedHost = tuple[Mapping[str, object], _Narrowing]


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
        """Make a Problem this host's result: a refusal, unless it `has_begun` to change."""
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
    """Yield the hosts, not yet connected, and close their links at the end."""
    with sources.name_keywords_in_errors():
        common = sources.gather(given, config, verb)
    listed, errors = _list_hosts(common, vault_password)
    hosts = []
    for name, (variables, narrowing) in listed.items():
        request = common
        try:
            if name not in errors and (common.host or common.inventory):
                with sources.name_keywords_in_errors():
                    request = sources.gather(given, config, verb, variables, name)
        except UsageError as error:
            errors[name] = error
        request = replace(request, **narrowing)
        link = _create_link(name, variables, request)
        host = FleetHost(request, link, new_report(link.name), is_alone=len(listed) == 1)
        if name in errors:
            host.report.result, host.report.error = "failed", errors[name].error
        hosts.append(host)
    if len(errors) == len(hosts):
        raise next(iter(errors.values()))
    try:
        yield hosts
    finally:
        WorkerPool([host.link.close for host in hosts], _AT_ONCE).join()


def run_on_all(
    hosts: Sequence[FleetHost[HostT]],
    work: Callable[[FleetHost[HostT]], object],
    emit: Callable[[Event], None],
) -> None:
    """Run `work` in parallel on the hosts that have not failed. Ctrl-C may cut it short."""

    def run(host: FleetHost[HostT]) -> None:
        with host.catch_problems():
            work(host)
        if not host.is_ok:
            emit(Event("ended", host=host.link.name, text=host.report.result))

    WorkerPool([partial(run, host) for host in hosts if host.is_ok], _AT_ONCE).join()


@dataclass
class WorkerPool:
    """This runs jobs on daemon threads, so that a hung host cannot keep the program alive."""

    jobs: list[Callable[[], None]]
    at_once: int
    _errors: list[BaseException] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._waiting = list(reversed(self.jobs))
        self._done = [threading.Event() for _ in range(min(self.at_once, len(self.jobs)))]
        for done in self._done:
            threading.Thread(target=self._work, args=[done], daemon=True).start()

    def join(self, on_interrupt: Callable[[], None] | None = None) -> None:
        """Wait for every job. With `on_interrupt`, a KeyboardInterrupt only calls that."""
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
) -> tuple[dict[str, _ListedHost], dict[str, UsageError]]:
    """Return the hosts by name, and the errors of those whose variables cannot be read."""
    if not request.host and not request.inventory:
        return {LOCALHOST: ({"ansible_connection": "local"}, {})}, {}
    hosts: dict[str, _ListedHost] = {}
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


def _create_link(name: str, variables: Mapping[str, object], request: Request) -> Link:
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
