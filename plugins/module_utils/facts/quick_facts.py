"""The part of the probe that `pick` needs: nothing of apt's sources, or of earlier runs."""

from typing import Optional

from ..base import as_user, background, system
from ..base.problem import Json
from ..installers import pythons
from ..nvidia import nvidia_smi, system_facts


def observe(python: Optional[str]) -> Json:
    """`python` is a path to look at."""
    owner = system.find_owner()
    found = as_user.call(owner, pythons.observe, owner, python)  # Before any thread.
    smi = background.start(nvidia_smi.observe)
    return {
        **system_facts.observe_basics(),
        "owner": owner,
        "record": {},
        "pythons": found,
        "environments": [],
        "nvidia_smi": smi(),
    }
