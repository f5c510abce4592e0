"""Check compiled add-ons: by their libraries alone, and with a GPU, by one real call."""

import inspect
import math
import time
from functools import partial
from typing import Dict, List, Optional

from ..addons import inspection, known
from ..addons.inspection import Report
from ..base import distributions, shell
from ..base.system import parse_version
from . import addon_calls, package_checks
from .torch_checks import CheckResult, Failed, NotRun, Wanted, is_busy, run_check

_LIMIT_S = 1800  # Some compile their kernels at the first call.
_CALLS = inspect.getsource(addon_calls)


def run(
    python: List[str], venv: str, wanted: Wanted, env: Dict[str, str], names: List[str]
) -> List[CheckResult]:
    """Check the add-ons among `names`."""
    installed, reports = (
        distributions.list_installed(venv),
        inspection.inspect_installed(venv, names),
    )
    results = []
    for name in sorted({*reports, *(installed.keys() & set(names) & set(addon_calls.CALLS))}):
        own = _check_libraries(name, reports.get(name), wanted["capabilities"])
        if name in addon_calls.CALLS:
            unmet = [outcome["name"] for outcome in own if outcome["result"] == "failed"]
            version = installed[name].version
            call = partial(_call, python, name, version, wanted, env, unmet)
            own.append(run_check(name + " on GPU", call))
        results += own
    return results


def _check_libraries(name: str, report: Optional[Report], gpus: List[str]) -> List[CheckResult]:
    if report is None:
        return []
    return [
        run_check(name + " fits torch", partial(_require_fit, report)),
        run_check(name + " has kernels", partial(_require_kernels, name, report, gpus)),
    ]


def _require_fit(report: Report) -> str:
    if report["mismatch"]:
        raise Failed(report["mismatch"])
    if report["links_torch"]:
        return "no symbol is undefined, and no other CUDA is linked"
    return "it links neither torch nor another CUDA"


def _require_kernels(name: str, report: Report, capabilities: List[str]) -> str:
    gpus = known.list_supported(name, report["version"], capabilities)
    lack = inspection.find_lack(report, gpus)
    if lack:
        raise Failed(lack)
    if not (report["kernels"] or report["ptx"]):
        raise NotRun("it holds no GPU code")
    if not gpus:
        raise NotRun("no GPU that it supports is known")
    unserved = inspection.list_unserved(report["kernels"], gpus)
    if unserved:
        raise NotRun(f"for {inspection.format_gpus(unserved)}, the driver has to compile its PTX")
    return "for " + inspection.format_gpus(report["kernels"])


def _call(
    python: List[str],
    name: str,
    version: str,
    wanted: Wanted,
    env: Dict[str, str],
    unmet: List[str],
) -> str:
    if not wanted["gpu"]:
        raise NotRun("GPU checks are off")
    if unmet:
        raise NotRun(f'it needs "{unmet[0]}" to pass')
    if not known.has_call(name, version):
        raise NotRun(f"{version} lacks the function that is called")
    capabilities = wanted["capabilities"]
    supported = known.list_supported(name, version, capabilities)
    if capabilities and not supported:
        raise Failed("it does not support " + inspection.format_gpus(capabilities))
    device = capabilities.index(max(supported, key=parse_version)) if supported else 0
    if wanted["devices"] or "CUDA_VISIBLE_DEVICES" not in env:  # Other GPUs may be a colleague's.
        number = wanted["devices"][device] if wanted["devices"] else device
        env = {**env, "CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": str(number)}
    seconds = min(_LIMIT_S, wanted.get("deadline", math.inf) - time.monotonic())
    if seconds <= 0:
        raise NotRun("time was up")
    result = shell.run([*python, "-c", _CALLS, name, "cuda"], env, seconds)
    if result.status:
        reason = package_checks.find_reason(result)
        if name == "sglang" and "No module named 'sgl_kernel'" in reason:
            raise NotRun("it is installed without its extra srt")
        raise RuntimeError(reason) if is_busy(reason) else Failed(reason)
    return result.out.splitlines()[-1]
