"""wslcuda verify"""

from typing import Any

import click

import wslcuda
from wslcuda.cli import finding_views, fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import HostChecks
from wslcuda.settings.request import settings_of

_SETTINGS = [
    name for name in settings_of("doctor") if name not in ("deep", "from_", "torch_mirror")
]


@click.command(
    "verify",
    cls=options.GroupedCommand,
    params=[*options.for_settings(_SETTINGS, options.EXAMINED), options.for_sudo()],
)
def command(as_json: bool, **settings: Any) -> int:
    """Run the checks on any environment. Changes nothing and needs no sudo.

    \b
    Examples:
      wslcuda verify --extension
      wslcuda verify --python ~/miniconda3/envs/paper/bin/python --model gpt2
    """
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.verify(on_event=display, **settings)
    if len(report.hosts) > 1:
        display.say(fleet_views.each_host(report, _lines))
    else:
        display.say(_lines(report.hosts[0]))
        output.print_host_error(report.hosts[0])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _lines(host: HostChecks) -> list[str]:
    if not host.checks:
        return []
    done = [output.styled(views.checks_text(host) + ".", "green", bold=True)] * (not host.error)
    lines = [*views.examined_lines(host), "", *views.check_lines(host.checks), "", *done]
    if host.findings:
        lines += ["The failures point to:", *finding_views.lines(host.findings, numbered=True)]
    return lines
