"""Run the checks on an environment that wslcuda need not have made."""

import os
from typing import Dict, List, Optional

from . import checks, system
from .problem import Json


def run(wanted: Json, user: Optional[str]) -> List[Dict[str, str]]:
    owner = system.owner(user)
    system.become(owner)
    os.environ["HOME"] = owner["home"]
    return checks.run(wanted)
