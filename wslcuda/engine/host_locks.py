"""Take the hosts' locks, and with --wait queue behind other runs."""

import time

from wslcuda.engine import fleet
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import Emit, Event, HostT
from wslcuda.target import Problem
from wslcuda.target.base import host_lock

_ASK_AGAIN_S = 1


def take_locks(hosts: list[FleetHost[HostT]], emit: Emit) -> None:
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
