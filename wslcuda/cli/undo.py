"""Define `wslcuda undo`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output, prompts
from wslcuda.cli.progress import Display
from wslcuda.results import HostReport
from wslcuda.settings.request import HOSTS, SETTINGS

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

_HELPS = {"user": "Take back your last run for this user. Default: your last run."}
_SETTINGS = [
    "user",
    "wait",
    "cuda_mirror",
    "proxy",
    "ca_file",
    *(name for name, setting in SETTINGS.items() if setting.group == HOSTS),
]


@click.command(
    "undo",
    cls=options.GroupedCommand,
    params=[
        *options.build_setting_options(_SETTINGS, _HELPS),
        options.build_sudo_option(),
        *options.build_change_options(),
    ],
)
def command(
    yes: bool, dry_run: bool, verbose: bool, as_json: bool, **settings: "Unpack[Flags]"
) -> int:
    """Take back your last up. Each further undo takes back the one before.

    It shows its plan first, with whatever it cannot restore.

    \b
    Examples:
      wslcuda undo --dry-run
      wslcuda undo -H gpu1
    """
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.undo(
            yes=yes, dry_run=dry_run, confirm=prompts.confirm_plan, on_event=display, **settings
        )
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_summary(report, was_applied=not dry_run))
    elif report.ok:
        display.print_lines(_format_outcome(report.hosts[0], dry_run))
    else:
        output.print_host_error(report.hosts[0], report.hosts[0].log)
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _format_outcome(host: HostReport, dry_run: bool) -> list[str]:
    if not host.steps:
        return ["Nothing to undo: the journal has no run of yours."]
    if dry_run:
        return ["Nothing was changed."]
    exceptions = ", but for what the warnings name" if host.warnings else ""
    return ["", output.style(f"Done: that run is taken back{exceptions}.", "green", bold=True)]
