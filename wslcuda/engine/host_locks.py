"""Take the hosts' locks, and with --wait queue behind other runs."""

import time

from wslcuda.engine import fleet
from wslcuda.engine.fleet import FleetHost
from wslcuda.results import Emit, Event, HostT
from wslcuda.target import Problem
from wslcuda.target.base import host_lock

_ASK_AGAIN_S = 1


def take_locks(members: list[FleetHost[HostT]], emit: Emit) -> None:
    """Every run waits in the same order of hosts, so that two never wait for each other."""
    if not any(member.request.wait for member in members):
        fleet.run_on_all(members, lambda member: member.link.call(host_lock.take), emit)
        return
    taken = set()
    for member in sorted(members, key=_identify):
        # One host under two names would wait for itself.
        may_wait = member.request.wait and _identify(member) not in taken
        taken.add(_identify(member))
        fleet.run_on_all([member], lambda it: _take_lock(it, may_wait, emit), emit)  # noqa: B023


def _identify(member: FleetHost[HostT]) -> str:
    return str(member.link.greeting.get("lock", ""))


def _take_lock(member: FleetHost[HostT], may_wait: bool, emit: Emit) -> None:
    link, has_waited = member.link, False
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
