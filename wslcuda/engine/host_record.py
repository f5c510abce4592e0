"""Keep a user's record on their host."""

import msgspec

from wslcuda.components import proof
from wslcuda.engine.planning import Plan
from wslcuda.hosts.link import Link
from wslcuda.machine.model import Machine, Record
from wslcuda.target.state import record as target_record


def remember(plan: Plan, link: Link) -> Record:
    """Before a change, too: after a failure or a kill, a bare `up` carries on, and verifies."""
    record = proof.remembering(plan.solution, plan.machine, is_proven=not plan.steps)
    if record != plan.machine.record:
        store(record, plan.machine, link)
    return record


def store(record: Record, machine: Machine, link: Link) -> None:
    link.call(target_record.write, user=machine.owner.name, content=msgspec.to_builtins(record))
