"""Rank the causes that an error's text points to."""

import re
from typing import NamedTuple

from msgspec import Struct

from wslcuda.diagnosis import pasting, tailoring
from wslcuda.diagnosis.cause import Cause, LogPattern
from wslcuda.diagnosis.causes import CAUSES
from wslcuda.diagnosis.log import Log
from wslcuda.diagnosis.surroundings import Install, Surroundings
from wslcuda.results import Finding, UsageError
from wslcuda.target.base import shell

MOST_CHARACTERS = 8 << 20
_MOST_FINDINGS = 6
# What a shell puts around a message.
_NOTHING_MORE = re.compile(r"(?:\W|\d|bash|zsh|error|core dumped){0,40}")
_AROUND = 60


class Recognized(Struct, frozen=True):
    package: str | None
    library: str | None
    python: str | None
    torch: str | None


class _Candidate(NamedTuple):
    weight: float
    cause: Cause
    span: tuple[int, int]
    why: str


class Explanation(NamedTuple):
    findings: list[Finding]
    """The likeliest first."""
    specs: tuple[str, ...]
    """The requirements that mend the first, if any do."""
    recognized: Recognized
    """What can be told of a text, also where its cause is unknown."""


def explain(text: str, surroundings: Surroundings | None = None) -> Explanation:
    """Find the causes that the text points to. Without `surroundings`, only the text counts."""
    require_short(text)
    readings = pasting.list_readings(shell.redact(pasting.shorten(text)))
    logs = [Log(shell.redact(reading), surroundings or Surroundings()) for reading in readings]
    weighed = [(_list_candidates(log), log) for log in logs]
    # Where wrapped lines can be joined in two ways, the one that makes more sense counts.
    candidates, log = max(weighed, key=lambda pair: [each.weight for each in pair[0][:1]])
    # A passage that has one certain cause needs no guesses.
    certain = [candidate.span for candidate in candidates if candidate.weight >= 1]
    likely = [
        candidate
        for candidate in candidates
        if candidate.weight >= 1 or candidate.span not in certain
    ][:_MOST_FINDINGS]
    remedies = [
        (each.cause.advise and each.cause.advise(log)) or each.cause.remedy for each in likely
    ]
    return Explanation(
        [_build_finding(*pair, log) for pair in zip(likely, remedies, strict=True)],
        remedies[0].specs if remedies and isinstance(remedies[0], Install) else (),
        Recognized(
            package=log.package,
            library=log.library.file if log.library else None,
            python=log.interpreter.path if log.interpreter else None,
            torch=log.torch,
        ),
    )


def require_short(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"the text is longer than {MOST_CHARACTERS >> 20} MiB", "Give its end alone."
        )


def _list_candidates(log: Log) -> list[_Candidate]:
    return sorted(filter(None, (_match_cause(cause, log) for cause in CAUSES.values())), key=_rank)


def _rank(candidate: _Candidate) -> tuple[bool, float]:
    # A notice that is printed on the way is not what failed.
    is_notice = candidate.cause.severity == "info" and candidate.weight <= 1
    return is_notice, -candidate.weight


def _match_cause(cause: Cause, log: Log) -> _Candidate | None:
    """Weigh a cause by its heaviest pattern that matches."""
    patterns = (LogPattern(each) if isinstance(each, str) else each for each in cause.patterns)
    for each in sorted(patterns, key=lambda each: -each.weight):
        match = log.search(each.pattern)
        if match and _is_in_context(each, match, log):
            verdict = cause.judge(log) if cause.judge else None
            bonus, why = verdict or (0, "")
            weight = each.weight + bonus
            return _Candidate(weight, cause, match.span(), why) if weight > 0 else None
    return None


def _is_in_context(known: LogPattern, match: re.Match[str], log: Log) -> bool:
    if known.context is None or log.search(known.context):
        return True
    return bool(_NOTHING_MORE.fullmatch(log.text[: match.start()] + log.text[match.end() :]))


def _build_finding(candidate: _Candidate, remedy: str, log: Log) -> Finding:
    (start, end), cause = candidate.span, candidate.cause
    # Widen the quote to whole words.
    first = log.shown.rfind(" ", max(start - _AROUND, 0), start) + 1
    last = log.shown.find(" ", end, end + _AROUND)
    quoted = log.shown[
        first if first else max(start - _AROUND, 0) : last if last > 0 else end + _AROUND
    ]
    tell = f"To tell: {cause.tell}" if candidate.weight < 1 else ""
    evidence = " ".join(filter(None, [f'The text says "{quoted[:300]}".', candidate.why, tell]))
    return Finding(
        cause.code, cause.severity, cause.summary, evidence, str(tailoring.tailor(remedy, log))
    )
