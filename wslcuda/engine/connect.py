"""Reach the hosts with their network settings, and observe them; as root where that takes it."""

from wslcuda.engine import fleet, host_locks
from wslcuda.engine.fleet import FleetHost
from wslcuda.hosts.link import Link
from wslcuda.hosts.sudo import AskPassword, SudoPrompt
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Host, HostT, Report
from wslcuda.settings import networks
from wslcuda.settings.request import Request
from wslcuda.target.facts import probe

Password = str | AskPassword | None
# A dead network mount or a wedged GPU can hold the probe for ever.
_PROBE_S = 90


def connect(
    members: list[FleetHost[HostT]], granter: SudoPrompt, emit: Emit, takes_lock: bool = False
) -> None:
    def reach(member: FleetHost[HostT]) -> None:
        link = member.link
        link.open()
        theirs = link.greeting["network"]
        way = networks.build_host_network(
            member.request, theirs, link.shares_loopback, link.is_local
        )
        link.network = way.encode()
        member.report.warnings += link.list_ignored_variables()
        emit(Event("finished", "connect", host=member.link.name))

    emit(Event("listed", report=Report([Host(name=each.link.name) for each in members])))
    for member in members:
        if not member.is_ok:  # Its variables could not be read.
            emit(Event("ended", host=member.link.name, text=member.report.result))
    fleet.run_on_all(members, reach, emit)
    if takes_lock:
        host_locks.take_locks(members, emit)
    for member in members:
        elevate(member, granter)


def elevate(member: FleetHost[HostT], granter: SudoPrompt, is_needed: bool = False) -> None:
    """Also for another user's environment. Not in parallel: it may ask for a password."""
    link = member.link
    if member.is_ok and not (link.is_elevated or link.greeting["is_root"]):
        with member.catch_problems():
            if is_needed or is_for_another_user(member.request, link):
                granter.set_up_become(link, needs_root=True)
                link.elevate()


def build_sudo_prompt(password: Password) -> SudoPrompt:
    if not isinstance(password, str):
        return SudoPrompt(password)
    once = iter([password])
    return SudoPrompt(lambda: next(once, None))


def is_for_another_user(request: Request, link: Link) -> bool:
    """Their home may be closed to us, so even looking takes root."""
    return request.user not in (None, link.greeting["user"]) and not link.greeting["is_root"]


def observe(request: Request, link: Link) -> Machine:
    python = request.python if request.python and "/" in request.python else None
    evidence = link.call_within(
        _PROBE_S, probe.observe, user=request.user, venv=request.venv, python=python
    )
    return model.apply_overrides(model.from_evidence(evidence), request)
