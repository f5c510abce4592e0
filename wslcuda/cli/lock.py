"""Define `wslcuda lock`."""

import os
import shlex
from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda import lockfile
from wslcuda.cli import options, output, views
from wslcuda.cli.progress import Display
from wslcuda.settings.request import list_settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

_ONLY_FOR_CHANGES = (
    "locked",
    "from_",
    "reboot",
    "wait",
    "no_verify",
    "serial",
    "max_fail",
    "forks",
    "conda",
    "libtorch",
    "libtorch_debug",
    "wheel",
    "installer",
)
_SETTINGS = [name for name in list_settings("up") if name not in _ONLY_FOR_CHANGES]


@click.command(
    "lock",
    cls=options.GroupedCommand,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(_SETTINGS),
        options.build_sudo_option(),
    ],
)
@click.option(
    "-o",
    "--output",
    "file",
    metavar="FILE",
    help=f"Where to write it. Default: {lockfile.NAME}, in PATH. A pylock.toml is written as one.",
)
@click.option("-y", "--yes", is_flag=True, help="Ask the indexes and URLs that the project names.")
def command(file: str | None, yes: bool, as_json: bool, **settings: "Unpack[Flags]") -> int:
    """Write exact versions and hashes, for up --locked.

    What is installed and fits is locked as it is, and the rest as up would install it.

    \b
    Examples:
      wslcuda lock
      wslcuda lock --upgrade -o paper.lock
      wslcuda lock . -o pylock.toml
    """
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.lock(output=file, yes=yes, on_event=display, **settings)
    [host] = report.hosts
    if host.stack and host.lock_file:
        words = ["wslcuda", "up", *filter(None, [settings.get("path")]), "--locked"]
        command = shlex.join(map(str, [*words, *filter(None, [file])]))
        if file and lockfile.is_pylock(file):
            command = shlex.join(["uv", "pip", "sync", file])
        path = file or os.path.relpath(host.lock_file)
        display.print_lines(
            [
                views.format_field("Stack", views.format_stack(host.stack)),
                *views.format_warnings(host.warnings),
                f"Wrote {path}. To reproduce it, run:",
                output.adapt_commands("  " + command),
            ]
        )
    output.print_host_error(host)
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status
