"""A CUDA toolkit and a matching PyTorch, proven by running them. See docs/library.md."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from wslcuda.library import (
        doctor,
        env,
        explain,
        lock,
        observe,
        pick,
        plan,
        status,
        undo,
        up,
        use,
        verify,
    )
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


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'wslcuda' has no attribute {name!r}")
    home = "wslcuda.library" if name.islower() else "wslcuda.results"
    return getattr(importlib.import_module(home), name)
