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
    place: tuple[int, int]
    why: str


def explain_text(text: str) -> list[Finding]:
    """The likeliest first; none where the text is of no known kind."""
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"the text is longer than {MOST_CHARACTERS >> 20} MiB", "Give its end alone."
        )
    log = Log(shell.redact(text))
    matches: dict[str, re.Match[str] | None] = {}
    found = [lead for cause in CAUSES.values() if (lead := _match_cause(cause, log, matches))]
    # A notice that is printed on the way is not what failed.
    found.sort(key=lambda each: (each.cause.severity == "info" and each.weight <= 1, -each.weight))
    sure = [each.place for each in found if each.weight >= 1]
    leads = [each for each in found if each.weight >= 1 or each.place not in sure]
    return [_build_finding(each, log) for each in leads[:_MOST_FINDINGS]]


def _match_cause(
    cause: Cause, log: Log, matches: dict[str, re.Match[str] | None]
) -> _Candidate | None:
    signs = (LogPattern(each) if isinstance(each, str) else each for each in cause.signs)
    for sign in sorted(signs, key=lambda each: -each.weight):
        if sign.pattern not in matches:
            matches[sign.pattern] = re.search(sign.pattern, log.text)
        match = matches[sign.pattern]
        if match and _is_in_context(sign, match, log):
            more, why = (cause.judge and cause.judge(log)) or (0, "")
            weight = sign.weight + more
            return _Candidate(weight, cause, match.span(), why) if weight > 0 else None
    return None


def _is_in_context(sign: LogPattern, match: re.Match[str], log: Log) -> bool:
    if sign.context is None or re.search(sign.context, log.text):
        return True
    return bool(_NOTHING_MORE.fullmatch(log.text[: match.start()] + log.text[match.end() :]))


def _build_finding(lead: _Candidate, log: Log) -> Finding:
    (start, end), cause = lead.place, lead.cause
    # Out to whole words.
    first = log.shown.rfind(" ", max(start - _AROUND, 0), start) + 1
    last = log.shown.find(" ", end, end + _AROUND)
    quoted = log.shown[
        first if first else max(start - _AROUND, 0) : last if last > 0 else end + _AROUND
    ]
    tell = f"To tell: {cause.tell}" * (lead.weight < 1)
    evidence = " ".join(filter(None, [f'The text says "{quoted[:300]}".', lead.why, tell]))
    return Finding(cause.code, cause.severity, cause.summary, evidence, cause.remedy)
