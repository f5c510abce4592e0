"""The one exception that code on a target raises on purpose."""

from typing import Any, Dict, List, Optional, Sequence

Json = Dict[str, Any]


class Problem(Exception):
    """What is wrong, the evidence, and what to do next. `log` holds a command's whole output."""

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

    def to_json(self) -> Json:
        return {
            "code": self.code,
            "message": self.message,
            "evidence": self.evidence,
            "hint": self.hint,
        }


def shorten(evidence: Sequence[str], most: int = 10) -> List[str]:
    return [*evidence[:most], *[f"And {len(evidence) - most} more."] * (len(evidence) > most)]


def require_approved(removals: Sequence[str], approved: Optional[Sequence[str]], who: str) -> None:
    """`approved` is what a plan showed, if there was one."""
    unseen = sorted(set(removals) - set(removals if approved is None else approved))
    if unseen:
        message = f"{who} would now remove more than the plan showed"
        raise Problem(
            "plan-outdated", message, [", ".join(unseen)], "Run it again to see a fresh plan."
        )
