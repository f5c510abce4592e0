"""A Cause says how a known problem shows on a machine and in a log, and how to fix it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from wslcuda.diagnosis.case import Case
from wslcuda.diagnosis.log import Log
from wslcuda.results import Severity


@dataclass(frozen=True)
class Detection:
    """A check returns this when it finds its cause on the machine."""

    evidence: str
    fix: str | None = None
    """The fix for this machine. It defaults to the cause's general remedy."""
    severity: Severity | None = None


@dataclass(frozen=True)
class LogPattern:
    pattern: str
    """It is matched against the text in lower case, with white space collapsed."""
    weight: float = 1
    """1 for a message with one cause, and less for one that has several."""
    context: str | None = None
    """For a message that any program may print, a pattern that the rest of the text must match."""


Verdict = tuple[float, str] | None
"""The weight that the details of a log add to a cause, and the reason."""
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
    patterns: Sequence[str | LogPattern] = ()
    judge: Callable[[Log], Verdict] | None = None
    advise: Callable[[Log], str | None] | None = None
    """Returns a remedy from what the log names, in place of the general one."""
    explains: Sequence[str] = ()
    """The codes of its symptoms."""
    check: Callable[[Case], Detection | None] | None = None

    def __call__(self, check: Callable[[Case], Detection | None]) -> "Cause":
        """Attach the decorated function as this cause's check."""
        return replace(self, check=check)
