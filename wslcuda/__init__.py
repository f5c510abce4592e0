"""Install a CUDA toolkit and a matching PyTorch, and prove them. See docs/reference/library.md."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from wslcuda.api.bundle import bundle
    from wslcuda.api.clean import clean
    from wslcuda.api.doctor import doctor, explain
    from wslcuda.api.fix import fix
    from wslcuda.api.lock import lock
    from wslcuda.api.pick import pick
    from wslcuda.api.pick_fleet import pick_fleet
    from wslcuda.api.remove import remove
    from wslcuda.api.run import run
    from wslcuda.api.status import observe, status
    from wslcuda.api.undo import undo
    from wslcuda.api.up import plan, up
    from wslcuda.api.use import env, use
    from wslcuda.api.verify import verify
    from wslcuda.api.why import why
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
    "bundle",
    "clean",
    "doctor",
    "env",
    "explain",
    "fix",
    "lock",
    "observe",
    "pick",
    "pick_fleet",
    "plan",
    "remove",
    "run",
    "status",
    "undo",
    "up",
    "use",
    "verify",
    "why",
]
# Each verb imports only what it needs.
_VERBS = {
    "up": ("plan", "up"),
    "lock": ("lock",),
    "undo": ("undo",),
    "use": ("env", "use"),
    "status": ("observe", "status"),
    "doctor": ("doctor", "explain"),
    "verify": ("verify",),
    "pick": ("pick",),
    "bundle": ("bundle",),
    "pick_fleet": ("pick_fleet",),
    "fix": ("fix",),
    "remove": ("remove",),
    "clean": ("clean",),
    "run": ("run",),
    "why": ("why",),
}


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'wslcuda' has no attribute {name!r}")
        home = next((f"api.{module}" for module in _VERBS if name in _VERBS[module]), "results")
        return getattr(importlib.import_module(f"wslcuda.{home}"), name)
