"""Rank the causes that an error's text points to."""

import re
from typing import NamedTuple

from msgspec import Struct

from wslcuda.catalog import torch
from wslcuda.diagnosis import parties, pasting
from wslcuda.diagnosis.cause import Cause, LogPattern
from wslcuda.diagnosis.causes import CAUSES
from wslcuda.diagnosis.causes.torch import REINSTALL
from wslcuda.diagnosis.log import Log
from wslcuda.results import Finding, UsageError
from wslcuda.target.addons import known
from wslcuda.target.base import shell
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks.torch_checks import can_run_on
from wslcuda.target.installers import torch_index

MOST_CHARACTERS = 8 << 20
_MOST_FINDINGS = 6
# What a shell puts around a message.
_NOTHING_MORE = re.compile(r"(?:\W|\d|bash|zsh|error|core dumped){0,40}")
_AROUND = 60
# An RTX 30, where the log names no GPU.
_USUAL_GPU = "8.6"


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


def explain_text(text: str) -> list[Finding]:
    """Return the causes that the text points to, the likeliest first."""
    weighed = [(_list_candidates(log), log) for log in _read(text)]
    # Where wrapped lines can be joined in two ways, the one that makes more sense counts.
    candidates, log = max(weighed, key=lambda pair: [each.weight for each in pair[0][:1]])
    # A passage that has one certain cause needs no guesses.
    certain = [candidate.span for candidate in candidates if candidate.weight >= 1]
    likely = [
        candidate
        for candidate in candidates
        if candidate.weight >= 1 or candidate.span not in certain
    ]
    return [_build_finding(candidate, log) for candidate in likely[:_MOST_FINDINGS]]


def recognize(text: str) -> Recognized:
    """Return what can be told of a text, also where its cause is unknown."""
    log = _read(text)[0]
    return Recognized(
        package=log.package,
        library=log.library.file if log.library else None,
        python=log.interpreter.path if log.interpreter else None,
        torch=log.torch,
    )


def _read(text: str) -> list[Log]:
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"the text is longer than {MOST_CHARACTERS >> 20} MiB", "Give its end alone."
        )
    return [Log(shell.redact(reading)) for reading in pasting.list_readings(shell.redact(text))]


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
    return Finding(cause.code, cause.severity, cause.summary, evidence, _tailor(cause, log))


def _tailor(cause: Cause, log: Log) -> str:
    remedy = (cause.advise(log) if cause.advise else None) or cause.remedy
    if log.package in known.ADDONS:
        remedy = remedy.replace("PACKAGE", str(log.package))
    python = log.interpreter
    if python is None:
        return remedy
    if python.venv:
        venv = "--venv " + parties.quote_path(python.venv)
        remedy = re.sub("--venv (PATH|VENV)", lambda _: venv, remedy)
    elif REINSTALL in remedy and (reinstall := _format_reinstall(log)):
        remedy = remedy.replace(REINSTALL, reinstall)
    return re.sub(r"(?m)^python(?= -)", lambda _: python.format_command(), remedy)


def _format_reinstall(log: Log) -> str | None:
    """Return pip's command for the newest torch that suits what the log names."""
    gpu = log.capability or _USUAL_GPU
    builds = [
        build
        for build in torch.load_builds(torch.USUAL_PLATFORMS.get(log.os or "", "linux-x86_64"))
        if build.torchvision
        and not torch.is_nightly(build.torch)
        and "existence" not in build.unconfirmed
        and (log.python is None or log.python in build.pythons)
        and any(can_run_on(kernel, gpu) for kernel in build.kernels)
    ]
    if not builds:
        return None
    # An unnamed GPU may be a recent one, and the oldest CUDA among equals suits most drivers.
    build = max(
        builds,
        key=lambda build: (
            log.capability or max(map(parse_version, build.kernels)),
            parse_version(torch.strip_variant(build.torch)),
            [-part for part in parse_version(build.cuda or "")],
        ),
    )
    pins = f"torch=={build.torch} torchvision=={build.torchvision}"
    pins += f" torchaudio=={build.torchaudio}" if build.torchaudio else ""
    return (
        "# wslcuda pick --format pip gives the versions for your very GPU and driver.\n"
        f"python -m pip install {pins} --index-url {torch_index.DEFAULT_MIRROR}/{build.variant}"
    )
