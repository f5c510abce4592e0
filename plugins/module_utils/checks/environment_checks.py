"""Run the checks on an environment that wslcuda need not have made."""

from typing import List, Optional

from ..base import system
from . import stack_checks
from .torch_checks import CheckResult, Wanted


def run(wanted: Wanted, user: Optional[str]) -> List[CheckResult]:
    system.become(system.find_owner(user))
    return stack_checks.run(wanted)
