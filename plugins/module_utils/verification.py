"""Run the checks on an environment that wslcuda need not have made."""

from typing import Dict, List, Optional

from . import checks, system
from .problem import Json


def run(wanted: Json, user: Optional[str]) -> List[Dict[str, str]]:
    system.become(system.owner(user))
    return checks.run(wanted)
