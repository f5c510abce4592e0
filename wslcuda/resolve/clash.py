"""Find the user's own lines in uv's account of why a set has no solution."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wslcuda.solve.declared import Line
from wslcuda.target import Problem
from wslcuda.target.base import distributions

_ABOUT_PYTHON = r"matching Python|Python version|satisfy Python|requires? Python"
_ABSENT = (
    r"was not found in the (?:package registry|provided)|there (?:is|are) no versions? of"
    r"|only the following versions|Because only \S+ is available|matching platform tag"
)
_MAX_REASON = 600


@dataclass
class Clash(Exception):
    lines: list[Line]
    """Those that are part of it."""
    reason: str = ""
    """uv's, on one line."""
    problem: Problem | None = None
    """The solver's refusal, where no torch fits to begin with."""
    torches: str = ""
    """The releases of torch that were to be had."""
    by: str = "uv: "
    """What introduces the reason."""

    @property
    def is_about_python(self) -> bool:
        return bool(re.search(_ABOUT_PYTHON, self.reason))

    @property
    def is_absence(self) -> bool:
        """Whether PyPI lacks a package or a version, for any Python."""
        is_about_torch = re.search(r"depends? on torch(vision|audio)?\b(?!-)", self.reason)
        return bool(re.search(_ABSENT, self.reason)) and not (
            self.is_about_python or is_about_torch
        )

    def list_evidence(self) -> list[str]:
        reason = self.reason.partition(" hint: ")[0]
        if len(reason) > _MAX_REASON:
            reason = f"{reason[: _MAX_REASON // 2]} ... {reason[-_MAX_REASON // 2 :]}"
        evidence = [*map(str, self.lines[:8]), self.by + reason]
        if first := re.search(r"`(\S+)` was found on (https?:\S+), but not", self.reason):
            evidence.append(f"{first[2]} has {first[1]}, so that comes from nowhere else.")
        if self.torches and re.search(r"\btorch\b(?!-)", reason):
            evidence.append(f"Of torch, {self.torches} can be had here.")
        return evidence


def from_conflict(conflict: str, lines: Sequence[Line], torches: str = "") -> Clash:
    reason = " ".join(conflict.split())
    required = " ".join(re.findall(r"you require (.*?)(?:, we can| which )", reason))
    required = re.sub(r"\S+ depends? on \S+", "", required)
    names = set(map(distributions.normalize_name, re.findall(r"(?<!\S)[A-Za-z][\w.-]*", required)))
    return Clash([line for line in lines if line.name in names], reason, torches=torches)
