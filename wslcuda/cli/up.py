"""Define `wslcuda up`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import finding_views, fleet_views, options, output, plan, prompts, views
from wslcuda.cli.progress import Display
from wslcuda.results import HostReport

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags


@click.command(
    "up",
    cls=options.CommandWithCheck,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(),
        options.build_sudo_option(),
        *options.build_change_options(),
    ],
)
def command(
    yes: bool, dry_run: bool, verbose: bool, as_json: bool, **settings: "Unpack[Flags]"
) -> int:
    """Install a project, or CUDA and torch, and check that it works.

    With PATH, install what the project's files and code need into PATH/.venv, and check its
    imports. Without PATH, set up the machine: the toolkit, the headers and a matching torch.

    \b
    Examples:
      wslcuda up .
      wslcuda up . --entry train.py -- python train.py --help
      wslcuda up --cuda 11.7
      wslcuda up --cuda 11.7 --torch 1.13.1 --venv ~/paper/.venv
      wslcuda up -r requirements.txt
      wslcuda up --conda paper
      wslcuda up -H admin@gpu1 --install-driver --reboot
      wslcuda up -i inventory --serial 4
    """
    if dry_run:
        return plan.show(settings, as_json)
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.up(yes=yes, confirm=prompts.confirm_plan, on_event=display, **settings)
    if len(report.hosts) > 1:
        gap = [""] if any(host.log for host in report.hosts) else []
        display.print_lines([*gap, *fleet_views.format_summary(report, was_applied=True)])
    else:
        _show_one(report.hosts[0], display)
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _show_one(host: HostReport, display: Display) -> None:
    if host.log:
        # For a project they are many, and the outcome counts those that passed.
        is_project = host.stack and (host.stack.files or host.stack.requested)
        shown = [each for each in host.checks if each.result != "passed" or not is_project]
        display.print_lines(["", *views.format_checks(shown), ""] if shown else [""])
    output.print_host_error(host, host.log)
    if host.result != "ok" and host.changed and host.stack:
        display.print_lines([output.adapt_commands("To revert its changes: wslcuda undo")])
    if host.findings:
        lines = finding_views.format_findings(host.findings, numbered=True)[:-1]
        display.print_lines(["", "Its log points to:", *lines])
    if host.result == "ok":
        late = [warning for warning in host.warnings if warning not in display.warned]
        display.print_lines([*views.format_warnings(late), *views.format_outcome(host)])
