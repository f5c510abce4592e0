"""Show the library's events: the plan, then one line a step, live on a terminal."""

import sys
import time
from typing import TYPE_CHECKING

import click

from wslcuda.cli import views
from wslcuda.cli.output import styled
from wslcuda.planner.system import size_text
from wslcuda.results import Event

if TYPE_CHECKING:
    from rich.progress import Progress

_TITLES = {
    "rehearse": "Asking apt what it would do",
    "purge": "Removing conflicts",
    "cuda_repo": "Adding NVIDIA's repository",
    "cuda_toolkit": "Installing the toolkit",
    "build_deps": "Installing build dependencies",
    "torch": "Installing torch",
    "verify": "Running the checks",
}


class Display:
    """Call it with each event; use it as a context, so that the terminal is always restored."""

    def __init__(self, as_json: bool, verbose: bool = False) -> None:
        self._as_json, self._verbose = as_json, verbose
        self._is_live = sys.stderr.isatty() and not verbose
        self._bar: Progress | None = None
        self._started_at = 0.0
        self._failure = "failed"

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_bar()

    def __call__(self, event: Event) -> None:
        if event.kind == "planned" and event.host:
            self.say(views.plan_lines(event.host))
        elif event.kind == "started":
            self._start(event.step)
        elif event.kind == "advanced":
            self._advance(event)
        elif event.kind in ("finished", "failed"):
            self._end(event)
        elif event.kind == "stopping":
            self._failure = "stopped"
            print("Stopping. If dpkg is at work, it finishes first.", file=sys.stderr)
        elif event.kind == "output" and self._verbose:
            click.echo(event.text, err=True)

    def say(self, lines: list[str]) -> None:
        click.echo("\n".join(lines), err=self._as_json)

    def _start(self, step: str) -> None:
        self._started_at = time.monotonic()
        if not self._is_live:
            return
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.fields[detail]}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task(_TITLES[step], total=None, detail="")
        self._bar.start()

    def _advance(self, event: Event) -> None:
        bar = self._bar
        if bar and event.fraction is not None:
            amount = (
                f"{size_text(event.fraction * event.size)} of {size_text(event.size)}"
                if event.size
                else f"{event.fraction:.0%}"
            )
            # Never quite full: rich would stop the spinner, while the step goes on.
            bar.update(
                bar.task_ids[0],
                total=1,
                completed=min(event.fraction, 0.999),
                detail=f"{event.text} {amount}",
            )

    def _end(self, event: Event) -> None:
        self._stop_bar()
        if event.step != "rehearse":
            word, color = ("ok", "green") if event.kind == "finished" else (self._failure, "red")
            took = styled(f"{time.monotonic() - self._started_at:.0f} s", dim=True)
            self.say([f"  {styled(word.ljust(8), color)} {_TITLES[event.step].ljust(32)}  {took}"])

    def _stop_bar(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar.stop()
