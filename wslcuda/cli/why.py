"""Define `wslcuda why`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import options, output, views
from wslcuda.results import HostWhy

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

_HELPS = {"venv": "The environment. Default: the nearest project's, else that of your last up."}


@click.command(
    "why",
    cls=options.GroupedCommand,
    params=[
        click.Argument(["name"]),
        options.build_path_argument(),
        *options.build_setting_options(["venv", "user", "host", "accept_new_host_keys"], _HELPS),
        options.build_sudo_option(),
    ],
)
def command(name: str, as_json: bool, **settings: "Unpack[Flags]") -> int:
    """Say who asks for a package, and why it has that version.

    \b
    Examples:
      wslcuda why numpy
      wslcuda why cv2 ~/paper
    """
    report = wslcuda.why(name, **settings)
    output.print_host_error(report.hosts[0])
    if as_json:
        output.print_json(report.as_json())
    elif report.ok:
        click.echo("\n".join(_format(report.hosts[0])))
    return report.exit_status


def _format(host: HostWhy) -> list[str]:
    askers = [f"{each.source}: {each.requirement}" for each in host.asked_by] or ["nothing"]
    return [
        views.format_field("Package", f"{host.package} {host.version or ''}".strip()),
        *(views.format_field("" if at else "Asked by", each) for at, each in enumerate(askers)),
        *(
            views.format_field("" if at else "Version", output.adapt_commands(each))
            for at, each in enumerate(host.reasons)
        ),
    ]
