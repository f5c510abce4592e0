"""Connect to the hosts with their network settings, and probe them, as root where needed."""

import time
from typing import TypedDict

from wslcuda.engine import fleet
from wslcuda.engine.fleet import FleetHost
from wslcuda.hosts.link import Link
from wslcuda.hosts.sudo import AskPassword, SudoPrompt
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Host, HostT, Report
from wslcuda.settings import networks
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.base import host_lock
from wslcuda.target.facts import probe

Password = str | AskPassword | None
# A dead network mount or a wedged GPU can hold the probe for ever.
_PROBE_S = 90
# conda may take two minutes to say where its environments are.
_PLACES_PROBE_S = _PROBE_S + 150
_ASK_AGAIN_S = 1


class ProbeOptions(TypedDict, total=False):
    user: str | None
    venv: str | None
    python: str | None
    conda_name: str | None
    libtorch_path: str | None
    wheels: list[str]


def connect(
    hosts: list[FleetHost[HostT]], sudo: SudoPrompt, emit: Emit, takes_lock: bool = False
) -> None:
    def connect_one(host: FleetHost[HostT]) -> None:
        link = host.link
        link.open()
        ambient = link.greeting["network"]
        network = networks.build_host_network(
            host.request, ambient, link.shares_loopback, link.is_local
        )
        link.network = network.encode()
        host.report.warnings += link.list_ignored_variables()
        emit(Event("finished", "connect", host=host.link.name))

    emit(Event("listed", report=Report([Host(name=host.link.name) for host in hosts])))
    for host in hosts:
        if not host.is_ok:  # Its variables could not be read.
            emit(Event("ended", host=host.link.name, text=host.report.result))
    fleet.run_on_all(hosts, connect_one, emit)
    if takes_lock:
        _take_locks(hosts, emit)
    for host in hosts:
        elevate(host, sudo)


def elevate(host: FleetHost[HostT], sudo: SudoPrompt, is_needed: bool = False) -> None:
    """Become root if that `is_needed`, or for another user. It may ask for a password."""
    link = host.link
    if host.is_ok and not (link.is_elevated or link.greeting["is_root"]):
        with host.catch_problems():
            if is_needed or is_for_another_user(host.request, link):
                sudo.set_up_become(link, needs_root=True)
                link.elevate()


def build_sudo_prompt(password: Password) -> SudoPrompt:
    if not isinstance(password, str):
        return SudoPrompt(password)
    once = iter([password])
    return SudoPrompt(lambda: next(once, None))


def is_for_another_user(request: Request, link: Link) -> bool:
    """Tell whether the owner is someone else, whose home may take root even to look into."""
    return request.user not in (None, link.greeting["user"]) and not link.greeting["is_root"]


def observe(request: Request, link: Link, sees_places: bool = False) -> Machine:
    """Probe the host. With `sees_places`, also the request's conda, libtorch and wheel files."""
    options = build_probe_options(request, sees_places)
    limit_s = _PLACES_PROBE_S if sees_places and names_places(request) else _PROBE_S
    facts = link.call_within(limit_s, probe.observe, **options)
    return model.apply_overrides(model.from_facts(facts), request)


def names_places(request: Request) -> bool:
    return bool(request.conda or request.libtorch or request.wheel)


def build_probe_options(request: Request, sees_places: bool) -> ProbeOptions:
    python = request.python if request.python and "/" in request.python else None
    options: ProbeOptions = {"user": request.user, "venv": request.venv, "python": python}
    if sees_places:
        options["conda_name"], options["libtorch_path"] = request.conda, request.libtorch
        options["wheels"] = [source for source in request.wheel if not source.startswith("http")]
    return options


def _take_locks(hosts: list[FleetHost[HostT]], emit: Emit) -> None:
    """Every run waits in the same order of hosts, so that two never wait for each other."""
    if not any(host.request.wait for host in hosts):
        fleet.run_on_all(hosts, lambda host: host.link.call(host_lock.take), emit)
        return
    taken = set()
    for host in sorted(hosts, key=_identify):
        # One host under two names would wait for itself.
        may_wait = host.request.wait and _identify(host) not in taken
        taken.add(_identify(host))
        fleet.run_on_all([host], lambda host: _take_lock(host, may_wait, emit), emit)  # noqa: B023


def _identify(host: FleetHost[HostT]) -> str:
    return str(host.link.greeting.get("lock", ""))


def _take_lock(host: FleetHost[HostT], may_wait: bool, emit: Emit) -> None:
    link, has_waited = host.link, False
    while True:
        try:
            link.call(host_lock.take)
            break
        except Problem as problem:
            if problem.code != "already-running" or not may_wait:
                raise
        if not has_waited:
            emit(Event("started", "wait", host=link.name))
            has_waited = True
        time.sleep(_ASK_AGAIN_S)
    if has_waited:
        emit(Event("finished", "wait", host=link.name))
