"""Ask the user for consent and for passwords."""

import getpass
import sys
from collections.abc import Callable

import click

from wslcuda.results import HostReport, Report


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    if not _has_terminal():
        return False
    if sys.platform != "win32":
        import termios

        # What was typed before the plan is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return click.confirm(question, default=False, err=True)


def confirm_plan(report: Report[HostReport]) -> bool:
    busy = sum(bool(host.steps) for host in report.hosts)
    where = f" on {busy} of {len(report.hosts)} hosts" if len(report.hosts) > 1 else ""
    return confirm(f"Go ahead{where}?")


def _read_secret(prompt: str, may_read_input: bool) -> str | None:
    if not _has_terminal():
        return (sys.stdin.readline().rstrip("\r\n") or None) if may_read_input else None
    try:
        return getpass.getpass(prompt)
    except EOFError:
        return None


def ask_vault_password(
    context: click.Context, _parameter: click.Parameter, asks: bool
) -> str | None:
    if not asks or context.resilient_parsing:  # Not while the shell completes a word.
        return None
    return _read_secret("Password for the vault: ", may_read_input=True)


class SudoPassword:
    def __init__(self, may_read_input: bool) -> None:
        self._may_read_input = may_read_input
        self._prompt = "Password for sudo: "
        self.before: Callable[[], None] = lambda: None

    def __call__(self) -> str | None:
        self.before()
        prompt, self._prompt = self._prompt, "Sorry, try again. Password for sudo: "
        return _read_secret(prompt, self._may_read_input)
