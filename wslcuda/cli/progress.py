"""Show the library's events: the plans, then each step, live on a terminal.

One host gets a line a step. Several get a table with a row each.
"""

import sys
import time
from typing import TYPE_CHECKING

import click

from wslcuda.cli import fleet_views, views
from wslcuda.cli.output import mute_closed_terminal, style
from wslcuda.cli.prompts import SudoPassword
from wslcuda.results import LOCALHOST, Event, HostReport, Report, Step
from wslcuda.sizes import format_size

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# The registry has the titles of the roles.
_STAGE_TITLES = {
    "wait": "Waiting for another run to end",
    "examine": "Examining",
    "check": "Running the checks",
    "rehearse": "Asking apt what it would do",
    "resolve": "Asking conda what it would do",
    "solve": "Resolving the packages",
    "choose": "Choosing the downloads",
    "collect": "Downloading",
    "pack": "Writing the bundle",
    "reboot": "Rebooting",
}
# What a host's row says once that stage has ended.
_AFTER = {
    "connect": "Looking",
    "wait": "Looking",
    "rehearse": "Planning",
    "resolve": "Planning",
    "solve": "Planning",
    "choose": "Planning",
    "examine": "Done",
    "check": "Done",
}


class Display:
    """This is the CLI's `on_event`. Use it as a context manager, which restores the terminal."""

    def __init__(self, as_json: bool, password: SudoPassword, verbose: bool = False) -> None:
        self._as_json, self._verbose = as_json, verbose
        self._is_live = sys.stderr.isatty() and not verbose
        self._hosts: list[str] = []
        self._waiting: dict[str, str] = {}
        """What the row of each host says before its first step."""
        self._steps: dict[str, list[Step]] = {}
        self._table: Progress | None = None
        self._rows: dict[str, TaskID] = {}
        self._started_at: dict[str, float] = {}
        self._failure = "failed"
        self.warned: list[str] = []
        password.before = self._clear

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def __call__(self, event: Event) -> None:
        if event.report:
            self._show_report(event.kind, event.report)
            return
        try:
            self._show_progress(event)
        except OSError:  # No reason to leave dpkg alone.
            mute_closed_terminal()

    def _show_progress(self, event: Event) -> None:
        if event.kind == "started":
            self._started_at[event.host] = time.monotonic()
            self._set_row(event.host, self._choose_title(event))
            if event.step == "wait" and not self._is_live:
                click.echo(f"Waiting for another run on {event.host} to end.", err=True)
        elif event.kind == "advanced":
            self._advance(event)
        elif event.kind in ("finished", "failed"):
            self._end(event)
        elif event.kind == "ended" and self._is_fleet:
            self._set_row(event.host, event.text, is_done=True)
        elif event.kind == "stopping":
            self._failure = "stopped"
            print("Stopping. If dpkg is at work, it finishes first.", file=sys.stderr)
        elif event.kind == "output" and self._verbose:
            head = f"{event.host}: " if self._is_fleet else ""
            click.echo(head + event.text.replace("\n", "\n" + head), err=True)

    def print_lines(self, lines: list[str]) -> None:
        click.echo("\n".join(lines), err=self._as_json)

    @property
    def _is_fleet(self) -> bool:
        return len(self._hosts) > 1

    def _choose_title(self, event: Event) -> str:
        if event.step in _STAGE_TITLES:
            return _STAGE_TITLES[event.step]
        from wslcuda.components import registry  # Slow to import, and only a role's event needs it.

        if event.step != "torch":
            return registry.TITLES[event.step]
        steps = [step for step in self._steps.get(event.host, []) if step.role == "torch"]
        installs = [step for step in steps if step.action in ("install", "add", "finish")]
        has_torch = any(item.startswith("torch ") for step in installs for item in step.items)
        if has_torch:
            has_more = any(step.action == "add" for step in steps)
            return "Installing torch and packages" if has_more else registry.TITLES[event.step]
        if not installs and any(step.action == "build" for step in steps):
            return "Building extensions"
        return "Installing packages" if installs else "Setting up the environment"

    def _show_report(self, kind: str, report: Report[HostReport]) -> None:
        self._clear()
        if kind == "listed":
            self._hosts = [host.name for host in report.hosts]
            self._waiting = dict.fromkeys(self._hosts, "Connecting")
            if self._is_fleet:
                self._set_row(self._hosts[0], "Connecting")
            return
        self._steps = {host.name: host.steps for host in report.hosts}
        self._waiting = {host.name: "Waiting" for host in report.hosts if host.steps}
        if self._is_fleet:
            if self._waiting:
                self.print_lines(fleet_views.format_plans(report))
        elif report.hosts[0].stack or report.hosts[0].steps:
            self.warned = list(report.hosts[0].warnings)
            lines = [""] if report.hosts[0].changed else []
            if self._hosts != [LOCALHOST]:
                lines.append(views.format_field("Host", self._hosts[0]))
            self.print_lines([*lines, *views.format_plan(report.hosts[0])])

    def _advance(self, event: Event) -> None:
        if self._table and event.fraction is not None and event.host in self._rows:
            amount = (
                f"{format_size(event.fraction * event.size)} of {format_size(event.size)}"
                if event.size
                else f"{event.fraction:.0%}"
            )
            # Never quite full: rich would stop the spinner, while the step goes on.
            done = min(event.fraction, 0.999)
            self._table.update(
                self._rows[event.host], completed=done, detail=f"{event.text} {amount}"
            )

    def _end(self, event: Event) -> None:
        if not self._is_fleet:
            self._clear()
        elif event.step in (*_AFTER, "plan"):
            self._set_row(event.host, _AFTER.get(event.step, "Done"), is_done=event.step == "plan")
        if event.step in (*_AFTER, "plan") or (self._is_fleet and self._is_live):
            return
        word, color = ("ok", "green") if event.kind == "finished" else (self._failure, "red")
        took = style(f"{time.monotonic() - self._started_at[event.host]:.0f} s", dim=True)
        host = f"{event.host.ljust(max(map(len, self._hosts)))}  " if self._is_fleet else ""
        self.print_lines(
            [f"  {host}{style(word.ljust(8), color)} {self._choose_title(event).ljust(32)}  {took}"]
        )

    def _set_row(self, host: str, title: str, is_done: bool = False) -> None:
        if not self._is_live:
            return
        table = self._table or self._start_table()
        label = host if self._is_fleet else ""
        if host not in self._rows:
            self._rows[host] = table.add_task("", total=1, host=label, detail="")
        table.reset(self._rows[host], description=title, host=label, detail="")
        table.update(self._rows[host], completed=float(is_done))

    def _start_table(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        host_column = progress.TextColumn("{task.fields[host]}", markup=False)
        self._table = table = progress.Progress(
            progress.SpinnerColumn(),
            *([host_column] if self._is_fleet else []),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.fields[detail]}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        if self._is_fleet:
            for host, title in self._waiting.items():
                self._rows[host] = table.add_task(title, total=1, host=host, detail="")
        table.start()
        return table

    def _clear(self) -> None:
        table, self._table, self._rows = self._table, None, {}
        if table:
            table.stop()
