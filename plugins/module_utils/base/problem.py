"""Define the one exception that code on a target raises on purpose."""

from typing import List, Optional, Sequence

from .typed import TypedDict


class _ProblemReport(TypedDict):
    code: str
    message: str
    evidence: List[str]
    hint: Optional[str]


class ProblemReport(_ProblemReport, total=False):
    """This is a Problem on the wire. Its keys are the constructor's arguments."""

    log: str


class Problem(Exception):
    """A Problem says what is wrong, the evidence, and what to do next.

    `log` holds a command's whole output.
    """

    def __init__(
        self,
        code: str,
        message: str,
        evidence: Sequence[str] = (),
        hint: Optional[str] = None,
        log: str = "",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.evidence = list(evidence)
        self.hint = hint
        self.log = log

    def to_json(self) -> ProblemReport:
        return {
            "code": self.code,
            "message": self.message,
            "evidence": self.evidence,
            "hint": self.hint,
        }


def shorten(evidence: Sequence[str], most: int = 10) -> List[str]:
    """Return the first `most` lines, and one that counts the rest."""
    if len(evidence) <= most:
        return list(evidence)
    return [*evidence[:most], f"And {len(evidence) - most} more."]


def require_approved(removals: Sequence[str], approved: Optional[Sequence[str]], who: str) -> None:
    """Refuse `removals` that go beyond those that a plan showed, if there was a plan."""
    unapproved = sorted(set(removals) - set(removals if approved is None else approved))
    if unapproved:
        message = f"{who} would now remove more than the plan showed"
        raise Problem(
            "plan-outdated", message, [", ".join(unapproved)], "Run it again to see a fresh plan."
        )
