"""Run the checks inside an environment's Python, and print each result as soon as it is known."""

import json
import re
import sys
from typing import Dict, List, Optional

from . import torch_checks, workloads
from .torch_checks import Check, CheckResult, Wanted

PREFIX = "wslcuda-check "


def list_checks(wanted: Wanted) -> List[Check]:
    return [*torch_checks.list_checks(wanted), *workloads.list_checks(wanted)]


def skip_if_blocked(name: str, results: Dict[str, str]) -> Optional[CheckResult]:
    """Return the outcome of a check that would only repeat an earlier one's failure."""
    needed = ["import torch"]
    if name.startswith(("torchvision", "nms")):
        needed += ["import torchvision", "torchvision operator"]
    gpu = re.search(r" on GPU \d+$", name)
    if gpu:
        needed.append("torch" + gpu.group())
    elif name.endswith(" on GPUs"):
        needed += [earlier for earlier in results if earlier.startswith("torch on GPU")]
    unmet = [earlier for earlier in needed if results.get(earlier, "passed") != "passed"]
    if not unmet:
        return None
    return {"name": name, "result": "not-run", "detail": f'it needs "{unmet[0]}" to pass'}


def main() -> None:
    """Carry on from the `results` that earlier processes have given."""
    wanted, results = json.load(sys.stdin)
    for name, check in list_checks(wanted)[len(results) :]:
        outcome = skip_if_blocked(name, results) or torch_checks.run_check(name, check)
        results[name] = outcome["result"]
        print("\n" + PREFIX + json.dumps(outcome), flush=True)
