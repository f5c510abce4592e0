"""Reach the hosts with their network settings, and observe them; as root where that takes it."""

from wslcuda import fleet, queueing
from wslcuda.fleet import Member
from wslcuda.hosts.link import Link
from wslcuda.hosts.sudo import AskPassword, Granter
from wslcuda.machine import model
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Event, Host, HostT, Report
from wslcuda.settings import networks
from wslcuda.settings.request import Request

Password = str | AskPassword | None
# A dead network mount or a wedged GPU can hold the probe for ever.
_PROBE_S = 90


def connect(
    members: list[Member[HostT]], granter: Granter, emit: Emit, takes_lock: bool = False
) -> None:
    def reach(member: Member[HostT]) -> None:
        link = member.link
        link.open()
        theirs = link.greeting["network"]
        way = networks.of_host(member.request, theirs, link.shares_loopback, link.is_local)
        link.network = way.encode()
        member.report.warnings += link.warn_of_ignored()
        emit(Event("finished", "connect", host=member.link.name))

    emit(Event("listed", report=Report([Host(name=each.link.name) for each in members])))
    for member in members:
        if not member.is_ok:  # Its variables could not be read.
            emit(Event("ended", host=member.link.name, text=member.report.result))
    fleet.each(members, reach, emit)
    if takes_lock:
        queueing.take_locks(members, emit)
    for member in members:
        elevate(member, granter)


def elevate(member: Member[HostT], granter: Granter, is_needed: bool = False) -> None:
    """Also for another user's environment. Not in parallel: it may ask for a password."""
    link = member.link
    if member.is_ok and not (link.is_elevated or link.greeting["is_root"]):
        with member.guarded():
            if is_needed or is_for_another_user(member.request, link):
                granter.arrange(link, needs_root=True)
                link.elevate()


def granter(password: Password) -> Granter:
    if not isinstance(password, str):
        return Granter(password)
    once = iter([password])
    return Granter(lambda: next(once, None))


def is_for_another_user(request: Request, link: Link) -> bool:
    """Their home may be closed to us, so even looking takes root."""
    return request.user not in (None, link.greeting["user"]) and not link.greeting["is_root"]


def observe(request: Request, link: Link) -> Machine:
    python = request.python if request.python and "/" in request.python else None
    evidence = link.call(
        "probe.observe", _PROBE_S, user=request.user, venv=request.venv, python=python
    )
    return model.as_described(model.from_evidence(evidence), request)
