"""Define `wslcuda bundle`."""

import os
import shlex
from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import options, output, prompts, views
from wslcuda.cli.progress import Display
from wslcuda.results import HostBundle
from wslcuda.settings.request import list_bundle_settings
from wslcuda.sizes import format_size

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags


@click.command(
    "bundle",
    cls=options.GroupedCommand,
    params=[options.build_path_argument(), *options.build_setting_options(list_bundle_settings())],
)
@click.option("-o", "--output", "file", metavar="FILE", required=True, help="The file to write.")
@click.option("-y", "--yes", is_flag=True, help="Ask the indexes that the project names.")
def command(file: str, yes: bool, as_json: bool, **settings: "Unpack[Flags]") -> int:
    """Write all that a host without a network needs into one file. Installs nothing.

    \b
    Examples:
      wslcuda bundle -o stack.tar --cuda 12.8
      wslcuda bundle ~/paper --from snapshot.json -o paper.tar
    """
    with Display(as_json, prompts.SudoPassword(may_read_input=False)) as display:
        report = wslcuda.bundle(file, yes=yes, on_event=display, **settings)
    if report.ok:
        display.print_lines(_format_outcome(report.hosts[0]))
    else:
        output.print_host_error(report.hosts[0])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _format_outcome(host: HostBundle) -> list[str]:
    assert host.stack is not None
    name = shlex.quote(os.path.basename(host.bundle or ""))
    packages = (f"{package} {version}" for package, version in host.stack.packages.items())
    return [
        *views.format_warnings(host.warnings),
        "",
        output.style(f"Wrote {host.bundle}, {format_size(host.bytes)}.", "green", bold=True),
        f"It has {', '.join([f'CUDA {host.stack.cuda}', *packages])}, for {host.system}.",
        "On that host, run:",
        f"  echo {host.sha256} {name} | sha256sum --check",
        f"  tar -xf {name} start-wslcuda",
        f"  ./start-wslcuda up --bundle {name}",
    ]
