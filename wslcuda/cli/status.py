"""wslcuda status"""

from typing import Any

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import Environment, HostStatus, Toolkit
from wslcuda.settings.request import HOSTS, SETTINGS, list_settings

_SETTINGS = [
    "venv",
    "user",
    "from_",
    *(name for name in list_settings("pick") if SETTINGS[name].group == HOSTS),
]


@click.command(
    "status",
    cls=options.GroupedCommand,
    params=[*options.build_setting_options(_SETTINGS), options.build_sudo_option()],
)
def command(as_json: bool, **settings: Any) -> int:
    """Show the GPUs, and the CUDA of the driver, each toolkit and each torch.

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
    driver = "none"
    if host.driver:
        driver = host.driver.version + (
            f", which supports CUDA up to {host.driver.cuda}" if host.driver.cuda else ""
        )
    return [
        views.format_field("Machine", host.system or ""),
        views.format_field("GPU", views.format_gpus(host.gpus)),
        views.format_field("Driver", driver + "; a reboot is due" * host.reboot_due),
        *(
            views.format_field("Toolkit", text)
            for text in list(map(_format_toolkit, host.toolkits)) or ["none"]
        ),
        *(
            views.format_field("Torch", text)
            for text in list(map(_format_environment, host.environments)) or ["none"]
        ),
        *views.format_warnings(host.warnings),
    ]


def _format_toolkit(toolkit: Toolkit) -> str:
    notes = ", the default" * toolkit.default + ", with files missing" * toolkit.damaged
    return f"CUDA {toolkit.version} in {toolkit.path}{notes}"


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
