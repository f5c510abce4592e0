"""Print text, errors and JSON. With --json, everything else goes to standard error."""

import contextlib
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import NoReturn

import click
import msgspec

from wslcuda.results import Error, Host, Pick, Report

# ./run sets this, so that a suggested command can be pasted as it stands.
PROGRAM = os.environ.get("_WSLCUDA_PROGRAM", "wslcuda")
_DISTRO = os.environ.get("_WSLCUDA_WSL")
_margin = ContextVar("margin", default=0)


def style(text: str, color: str | None = None, bold: bool = False, dim: bool = False) -> str:
    return (
        text
        if os.environ.get("NO_COLOR")
        else click.style(text, fg=color, bold=bold or None, dim=dim or None)
    )


@contextlib.contextmanager
def reserve_margin(columns: int) -> Iterator[None]:
    """Wrap to a narrower width, for text that will be indented afterwards."""
    token = _margin.set(columns)
    try:
        yield
    finally:
        _margin.reset(token)


def wrap(head: str, text: str, indent: int | None = None) -> str:
    """Return `text` after `head`, wrapped under itself on a terminal and left whole in a pipe."""
    if not (sys.stdout.isatty() or sys.stderr.isatty()):
        return head + text
    start = len(click.unstyle(head))
    lines = textwrap.wrap(
        text,
        max(shutil.get_terminal_size().columns - 1 - _margin.get(), 40),
        initial_indent=" " * start,
        subsequent_indent=" " * (start if indent is None else indent),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return head + "\n".join(lines)[start:]


def pluralize(count: int, noun: str) -> str:
    return f"{count} {noun}s" if count != 1 else f"{count} {noun}"


def adapt_commands(text: str) -> str:
    """Spell each wslcuda command in `text` as this user has to type it."""
    program, tail = ("wslcuda", f" --wsl {_DISTRO}") if _DISTRO else (PROGRAM, "")
    pattern = r"\bwslcuda (up|use|env|pick|undo|lock|doctor|verify|status|bundle|run|why)\b"
    return re.sub(pattern, lambda match: f"{program} {match[1]}{tail}", text)


def mute_closed_terminal() -> None:
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def print_json(document: Mapping[str, object]) -> None:
    click.echo(json.dumps(document, indent=2))


def format_error(error: Error, preface: str = "", head: str = "error") -> list[str]:
    lines = [
        wrap(style(f"{head}: ", "red", bold=True), f"{error.message} [{error.code}]", 2),
        *(wrap("  ", line, 4) for line in error.evidence),
    ]
    hint = adapt_commands(error.hint or "").replace("\n", "\n    ")
    if preface or hint:
        lines.append("  " + f"{preface} {hint}".strip())
    return lines


def print_error(error: Error, preface: str = "", log: str | None = None) -> None:
    lines = format_error(error, preface)
    if log:
        lines.append(f"  Full log: {log}")
    click.echo("\n".join(lines), err=True)


def print_host_error(host: Host, log: str | None = None) -> None:
    if host.error:
        print_error(host.error, "Nothing was changed." if host.result == "refused" else "", log)


def fail(error: Error, as_json: bool, status: int) -> NoReturn:
    print_error(error)
    if as_json:
        is_pick = sys.argv[1:2] == ["pick"]
        empty = Pick(result="refused").as_json() if is_pick else Report([]).as_json()
        print_json(empty | {"error": msgspec.to_builtins(error)})
    sys.exit(status)
