"""Define `wslcuda plan`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import EXIT_DRIFT

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags


@click.command(
    "plan",
    cls=options.CommandWithCheck,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(),
        options.build_sudo_option(),
    ],
)
@click.option("--check", is_flag=True, help="Exit with 4 if there are steps.")
def command(check: bool, as_json: bool, **settings: "Unpack[Flags]") -> int:
    """Show what up would do. Changes nothing and needs no sudo.

    \b
    Examples:
      wslcuda plan .
      wslcuda plan --cuda 11.7
      wslcuda plan -i inventory --check
    """
    return show(settings, as_json, check)


def show(settings: "Flags", as_json: bool, check: bool = False) -> int:
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.plan(on_event=display, **settings)
    has_steps = any(host.steps for host in report.hosts)
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_summary(report, was_applied=False))
    elif report.ok:
        display.print_lines(
            [
                "Nothing was changed." if has_steps else "Nothing to do.",
                *views.format_project(report.hosts[0]),
            ]
        )
    else:
        output.print_host_error(report.hosts[0])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status or (EXIT_DRIFT if check and has_steps else 0)
