"""A CUDA toolkit and a matching PyTorch, proven by running them. See docs/reference/library.md."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from wslcuda.api.doctor import doctor, explain, verify
    from wslcuda.api.pick import pick
    from wslcuda.api.status import env, observe, status
    from wslcuda.api.up import lock, plan, undo, up, use
    from wslcuda.results import (
        Check,
        Event,
        Finding,
        HostReport,
        Pick,
        Report,
        Stack,
        Step,
        UsageError,
    )

__all__ = [
    "Check",
    "Event",
    "Finding",
    "HostReport",
    "Pick",
    "Report",
    "Stack",
    "Step",
    "UsageError",
    "doctor",
    "env",
    "explain",
    "lock",
    "observe",
    "pick",
    "plan",
    "status",
    "undo",
    "up",
    "use",
    "verify",
]
# Each verb imports only what it needs.
_VERBS = {
    "up": ("lock", "plan", "undo", "up", "use"),
    "doctor": ("doctor", "explain", "verify"),
    "status": ("env", "observe", "status"),
    "pick": ("pick",),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'wslcuda' has no attribute {name!r}")
    home = next((f"api.{each}" for each in _VERBS if name in _VERBS[each]), "results")
    return getattr(importlib.import_module(f"wslcuda.{home}"), name)
