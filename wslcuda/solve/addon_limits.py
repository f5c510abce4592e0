"""Refuse an add-on that none of the machine's GPUs can run."""

from collections.abc import Mapping

from wslcuda.target import Problem
from wslcuda.target.addons import known
from wslcuda.target.addons.inspection import format_gpus


def require_supported(versions: Mapping[str, str | None], arch_list: list[str]) -> list[str]:
    """Return a warning for each add-on that only some of the GPUs can run."""
    warnings = []
    for name, version in versions.items():
        limit = known.find_limit(name, version)
        if limit is None:
            continue
        supported = known.list_supported(name, version, arch_list)
        too_old = [capability for capability in arch_list if capability not in supported]
        needs = f"{name} {version or ''}".strip() + f" needs {format_gpus([limit.capability])}"
        if too_old and too_old == arch_list:
            earlier = "" if limit.since == "0" else f" '{name}<{limit.since}' goes further back."
            raise Problem(
                "addon-unsupported-gpu",
                f"{needs} or newer, and this machine has {format_gpus(too_old)}",
                hint=f"{limit.instead}.{earlier}",
            )
        if too_old:
            warnings.append(f"{needs} or newer, so it will not run on {format_gpus(too_old)}.")
    return warnings
