"""Define `wslcuda verify`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import finding_views, fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import HostChecks
from wslcuda.settings.request import list_settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import DoctorFlags

_SETTINGS = [
    name
    for name in list_settings("doctor")
    if name not in ("deep", "from_", "torch_mirror", "pypi_mirror", "offline")
]


@click.command(
    "verify",
    cls=options.GroupedCommand,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(_SETTINGS, options.DIAGNOSIS_HELPS),
        options.build_sudo_option(),
    ],
)
@click.option("--save", metavar="FILE", help="Write a report, without names or secrets.")
def command(save: str | None, as_json: bool, **settings: "Unpack[DoctorFlags]") -> int:
    """Run the checks on any environment. Changes nothing and needs no sudo.

    \b
    Examples:
      wslcuda verify --extension --save report.json
      wslcuda verify --python ~/miniconda3/envs/paper/bin/python --model gpt2
    """
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.verify(save=save, on_event=display, **settings)
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_hosts(report, _format_host))
    else:
        display.print_lines(_format_host(report.hosts[0]))
        output.print_host_error(report.hosts[0])
        if save and report.hosts[0].checks:
            saved = f"Wrote {save}. Read it before you share it."
            display.print_lines([*views.format_warnings(report.hosts[0].warnings), saved])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _format_host(host: HostChecks) -> list[str]:
    if not host.checks:
        return []
    lines = [*views.format_examined_host(host), "", *views.format_checks(host.checks), ""]
    if not host.error:
        lines.append(output.style(views.summarize_checks(host) + ".", "green", bold=True))
    if host.findings:
        lines += [
            "The failures point to:",
            *finding_views.format_findings(host.findings, numbered=True),
        ]
    return lines
