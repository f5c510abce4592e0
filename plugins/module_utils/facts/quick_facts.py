"""Gather the facts that `pick` needs: nothing of apt's sources, or of earlier runs."""

from typing import List, Optional

from ..base import as_user, background, system
from ..envs.states import VenvState
from ..installers import pythons
from ..nvidia import nvidia_smi, system_facts
from ..state.record import Record
from . import cluster


class _QuickFacts(system_facts.BasicFacts):
    owner: system.Owner
    record: Record
    pythons: List[pythons.Python]
    environments: List[VenvState]
    nvidia_smi: Optional[nvidia_smi.SmiOutput]


class QuickFacts(_QuickFacts, total=False):
    slurm: str


def observe(python: Optional[str]) -> QuickFacts:
    """Return the facts, with an empty record and no environments. `python` is a path to run."""
    owner = system.find_owner()
    interpreters = as_user.call(owner, pythons.observe, owner, python)  # Before any thread.
    smi = background.start(nvidia_smi.observe)
    return {
        **system_facts.observe_basics(),
        "owner": owner,
        "record": {},
        "pythons": interpreters,
        "environments": [],
        "nvidia_smi": smi(),
        "slurm": cluster.list_nodes(smi()),
    }
