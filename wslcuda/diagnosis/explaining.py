"""Rank the causes that an error's text points to."""

import re
from typing import NamedTuple

from wslcuda.diagnosis.cause import Cause, LogPattern
from wslcuda.diagnosis.causes import CAUSES
from wslcuda.diagnosis.log import Log
from wslcuda.results import Finding, UsageError
from wslcuda.target.base import shell

MOST_CHARACTERS = 8 << 20
_MOST_FINDINGS = 6
# What a shell puts around a message.
_NOTHING_MORE = re.compile(r"(?:\W|\d|bash|zsh|error|core dumped){0,40}")
_AROUND = 60


class _Candidate(NamedTuple):
    weight: float
    cause: Cause
    span: tuple[int, int]
    why: str


def explain_text(text: str) -> list[Finding]:
    """Return the causes that the text points to, the likeliest first."""
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"the text is longer than {MOST_CHARACTERS >> 20} MiB", "Give its end alone."
        )
    log = Log(shell.redact(text))
    matches: dict[str, re.Match[str] | None] = {}
    matched = (_match_cause(cause, log, matches) for cause in CAUSES.values())
    candidates = sorted(filter(None, matched), key=_rank)
    # A passage that has one certain cause needs no guesses.
    certain = [candidate.span for candidate in candidates if candidate.weight >= 1]
    likely = [
        candidate
        for candidate in candidates
        if candidate.weight >= 1 or candidate.span not in certain
    ]
    return [_build_finding(candidate, log) for candidate in likely[:_MOST_FINDINGS]]


def _rank(candidate: _Candidate) -> tuple[bool, float]:
    # A notice that is printed on the way is not what failed.
    is_notice = candidate.cause.severity == "info" and candidate.weight <= 1
    return is_notice, -candidate.weight


def _match_cause(
    cause: Cause, log: Log, matches: dict[str, re.Match[str] | None]
) -> _Candidate | None:
    """Weigh a cause by its heaviest pattern that matches. `matches` caches shared patterns."""
    patterns = (LogPattern(known) if isinstance(known, str) else known for known in cause.patterns)
    for known in sorted(patterns, key=lambda known: -known.weight):
        if known.pattern not in matches:
            matches[known.pattern] = re.search(known.pattern, log.text)
        match = matches[known.pattern]
        if match and _is_in_context(known, match, log):
            verdict = cause.judge(log) if cause.judge else None
            bonus, why = verdict or (0, "")
            weight = known.weight + bonus
            return _Candidate(weight, cause, match.span(), why) if weight > 0 else None
    return None


def _is_in_context(known: LogPattern, match: re.Match[str], log: Log) -> bool:
    if known.context is None or re.search(known.context, log.text):
        return True
    return bool(_NOTHING_MORE.fullmatch(log.text[: match.start()] + log.text[match.end() :]))


def _build_finding(candidate: _Candidate, log: Log) -> Finding:
    (start, end), cause = candidate.span, candidate.cause
    # Widen the quote to whole words.
    first = log.shown.rfind(" ", max(start - _AROUND, 0), start) + 1
    last = log.shown.find(" ", end, end + _AROUND)
    quoted = log.shown[
        first if first else max(start - _AROUND, 0) : last if last > 0 else end + _AROUND
    ]
    tell = f"To tell: {cause.tell}" if candidate.weight < 1 else ""
    evidence = " ".join(filter(None, [f'The text says "{quoted[:300]}".', candidate.why, tell]))
    return Finding(cause.code, cause.severity, cause.summary, evidence, cause.remedy)
