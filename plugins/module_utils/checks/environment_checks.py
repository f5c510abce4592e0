"""Run the checks on an environment that wslcuda need not have made."""

from typing import Dict, List, Optional

from ..base import system
from ..base.problem import Json
from . import stack_checks


def run(wanted: Json, user: Optional[str]) -> List[Dict[str, str]]:
    system.become(system.find_owner(user))
    return stack_checks.run(wanted)
