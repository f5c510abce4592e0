"""Define `wslcuda status`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import DiskUse, Environment, HostStatus, Toolkit
from wslcuda.settings.request import HOSTS, SETTINGS, list_settings
from wslcuda.sizes import format_size

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

_SETTINGS = [
    "venv",
    "user",
    "from_",
    *(name for name in list_settings("pick") if SETTINGS[name].group == HOSTS),
]


@click.command(
    "status",
    cls=options.GroupedCommand,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(_SETTINGS),
        options.build_sudo_option(),
    ],
)
def command(as_json: bool, **settings: "Unpack[Flags]") -> int:
    """Show the GPUs, the driver, the toolkits and the environments.

    \b
    Examples:
      wslcuda status
      wslcuda status -i inventory --json
    """
    with Display(as_json, settings["sudo_password"]) as display:
        report = wslcuda.status(on_event=display, **settings)
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_status(report))
    elif not report.ok:
        output.print_host_error(report.hosts[0])
    elif not as_json:
        display.print_lines(_format_host(report.hosts[0]))
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _format_host(host: HostStatus) -> list[str]:
    toolkits = [_format_toolkit(toolkit) for toolkit in host.toolkits] or ["none"]
    environments = [_format_environment(venv) for venv in host.environments] or ["none"]
    return [
        views.format_field("Machine", host.system or ""),
        views.format_field("GPU", views.format_gpus(host.gpus)),
        views.format_field("Driver", _format_driver(host)),
        *(views.format_field("Toolkit", text) for text in toolkits),
        *(views.format_field("Torch", text) for text in environments),
        *(views.format_field("Disk", _format_disk(use)) for use in host.disk),
        *views.format_warnings(host.warnings),
    ]


def _format_disk(use: DiskUse) -> str:
    shared = f", {format_size(use.shared_bytes)} of it shared" if use.shared_bytes >= 10**6 else ""
    return f"{format_size(use.bytes):>7} {use.kind:<11} {use.path}{shared}"


def _format_driver(host: HostStatus) -> str:
    text = host.driver.version if host.driver else "none"
    if host.driver and host.driver.cuda:
        text += f", which supports CUDA up to {host.driver.cuda}"
    if host.reboot_due:
        text += "; a reboot is due"
    return text


def _format_toolkit(toolkit: Toolkit) -> str:
    text = f"CUDA {toolkit.version} in {toolkit.path}"
    if toolkit.default:
        text += ", the default"
    if toolkit.damaged:
        text += ", with files missing"
    return text


def _format_environment(environment: Environment) -> str:
    if environment.python is None:
        return f"unusable in {environment.path}: its Python is gone"
    where = f"in {environment.path} (Python {environment.python})"
    if "torch" not in environment.packages:
        return f"none {where}"
    build = f"CUDA {environment.cuda}" if environment.cuda else "CPU only"
    return f"{build} {where}: " + ", ".join(
        f"{name} {version}" for name, version in environment.packages.items()
    )
