"""Define `wslcuda use`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output
from wslcuda.cli.progress import Display
from wslcuda.settings.request import HOSTS, SETTINGS

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import UseFlags

_HELPS = {"user": "For whom it is done, as undo --user counts it."}
_SETTINGS = [
    "user",
    "wait",
    *(name for name, setting in SETTINGS.items() if setting.group == HOSTS),
]


@click.command(
    "use",
    cls=options.GroupedCommand,
    params=[
        *options.build_setting_options(_SETTINGS, _HELPS),
        options.build_sudo_option(),
        *options.build_change_options(),
    ],
)
@click.argument("cuda", metavar="X.Y")
def command(
    cuda: str,
    yes: bool,
    dry_run: bool,
    verbose: bool,
    as_json: bool,
    **settings: "Unpack[UseFlags]",
) -> int:
    """Make a toolkit that is installed the default. Each environment keeps its own.

    \b
    Examples:
      wslcuda use 11.6
    """
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.use(cuda, dry_run=dry_run, on_event=display, **settings)
    host = report.hosts[0]
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_summary(report, was_applied=not dry_run))
    elif not (report.ok and host.stack):
        output.print_host_error(host, host.log)
    elif dry_run and host.steps:
        display.print_lines(["Nothing was changed."])
    else:
        text = f"CUDA {host.stack.cuda} is the default{'' if host.steps else ' already'}."
        gap = [""] if host.steps else []
        display.print_lines([*gap, output.style(text, "green", bold=True)])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status
