"""One known cause: how it shows on a machine, how it reads in a log, and what mends it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.log import Log
from wslcuda.results import Severity


@dataclass(frozen=True)
class Detection:
    evidence: str
    fix: str | None = None
    """For this very machine; by default the cause's remedy."""
    severity: Severity | None = None


@dataclass(frozen=True)
class LogPattern:
    pattern: str
    """Held against the text in lower case, with each run of white space as one space."""
    weight: float = 1
    """1 for a message with one cause, and less for one that has several."""
    context: str | None = None
    """For a message that any program may print: what else the text must hold, if it holds more."""


Verdict = tuple[float, str] | None
"""What the versions in a text add to a cause's weight, and why."""
RULED_OUT: Verdict = (-9, "")


@dataclass(frozen=True)
class Cause:
    code: str
    summary: str
    tell: str
    """How to tell it from other causes of the same message."""
    remedy: str
    """Lines to paste; whatever is not a command begins with #."""
    severity: Severity = "error"
    signs: Sequence[str | LogPattern] = ()
    judge: Callable[[Log], Verdict] | None = None
    explains: Sequence[str] = ()
    """The codes of its symptoms."""
    check: Callable[[Case], Detection | None] | None = None

    def __call__(self, check: Callable[[Case], Detection | None]) -> "Cause":
        return replace(self, check=check)
