"""Take the hosts' locks, and with --wait queue behind other runs."""

import time

from wslcuda import fleet
from wslcuda.fleet import Member
from wslcuda.results import Emit, Event, HostT
from wslcuda.target import Problem

_ASK_AGAIN_S = 1


def take_locks(members: list[Member[HostT]], emit: Emit) -> None:
    """Every run waits in the same order of hosts, so that two never wait for each other."""
    if not any(member.request.wait for member in members):
        fleet.each(members, lambda member: member.link.call("host_lock.take"), emit)
        return
    taken = set()
    for member in sorted(members, key=_identify):
        # One host under two names would wait for itself.
        may_wait = member.request.wait and _identify(member) not in taken
        taken.add(_identify(member))
        fleet.each([member], lambda it: _take(it, may_wait, emit), emit)  # noqa: B023


def _identify(member: Member[HostT]) -> str:
    return str(member.link.greeting.get("lock", ""))


def _take(member: Member[HostT], may_wait: bool, emit: Emit) -> None:
    link, has_waited = member.link, False
    while True:
        try:
            link.call("host_lock.take")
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
