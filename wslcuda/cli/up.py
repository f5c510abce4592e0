"""wslcuda up"""

import getpass
import sys
from typing import Any

import click

import wslcuda
from wslcuda.cli import options, output, plan, views
from wslcuda.cli.progress import Display
from wslcuda.results import HostReport


@click.command("up", cls=options.GroupedCommand, params=options.for_settings())
@click.option("-y", "--yes", is_flag=True, help="Do not ask before changing.")
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@click.option(
    "-K",
    "--ask-become-pass",
    "read_password",
    is_flag=True,
    help="With no terminal, read the sudo password from standard input.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show Ansible's and apt's own output.")
def command(
    yes: bool, dry_run: bool, read_password: bool, verbose: bool, as_json: bool, **settings: Any
) -> int:
    """Install the toolkit and a matching torch, and prove that they work.

    \b
    Examples:
      wslcuda up --cuda 11.7
      wslcuda up --cuda 11.7 --torch 1.13.1 --venv ~/paper/.venv
      wslcuda up --cuda 12.8 --no-system
    """
    if dry_run:
        return plan.show(settings, as_json)
    with Display(as_json, verbose) as display:
        report = wslcuda.up(
            yes=yes,
            confirm=_confirm,
            sudo_password=_PasswordPrompt(read_password),
            on_event=display,
            **settings,
        )
    host = report.hosts[0]
    if host.log:
        display.say(["", *views.check_lines(host.checks), *[""] * bool(host.checks)])
    output.print_host_error(host, host.log)
    if report.ok:
        display.say(views.outcome_lines(host))
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _confirm(_: HostReport) -> bool:
    if not _has_terminal():
        return False
    import termios  # Windows has none, and runs `pick`.

    # What was typed before the plan is no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return click.confirm("Go ahead?", default=False, err=True)


class _PasswordPrompt:
    def __init__(self, may_read_input: bool) -> None:
        self._may_read_input = may_read_input
        self._prompt = "Password for sudo: "

    def __call__(self) -> str | None:
        if not _has_terminal():
            return (sys.stdin.readline().rstrip("\r\n") or None) if self._may_read_input else None
        prompt, self._prompt = self._prompt, "Sorry, try again. Password for sudo: "
        try:
            return getpass.getpass(prompt)
        except EOFError:
            return None
