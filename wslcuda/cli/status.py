"""wslcuda status"""

from typing import Any

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output, views
from wslcuda.cli.progress import Display
from wslcuda.results import Environment, HostStatus, Toolkit
from wslcuda.settings.request import HOSTS, SETTINGS, settings_of

_SETTINGS = [
    "venv",
    "user",
    "from_",
    *(name for name in settings_of("pick") if SETTINGS[name].group == HOSTS),
]


@click.command(
    "status",
    cls=options.GroupedCommand,
    params=[*options.for_settings(_SETTINGS), options.for_sudo()],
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
        display.say(fleet_views.status_lines(report))
    elif not report.ok:
        output.print_host_error(report.hosts[0])
    elif not as_json:
        display.say(_lines(report.hosts[0]))
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status


def _lines(host: HostStatus) -> list[str]:
    driver = "none"
    if host.driver:
        driver = host.driver.version + (
            f", which supports CUDA up to {host.driver.cuda}" if host.driver.cuda else ""
        )
    return [
        views.labelled("Machine", host.system or ""),
        views.labelled("GPU", views.gpu_text(host.gpus)),
        views.labelled("Driver", driver + "; a reboot is due" * host.reboot_due),
        *(
            views.labelled("Toolkit", text)
            for text in list(map(_toolkit_text, host.toolkits)) or ["none"]
        ),
        *(
            views.labelled("Torch", text)
            for text in list(map(_environment_text, host.environments)) or ["none"]
        ),
        *views.warning_lines(host.warnings),
    ]


def _toolkit_text(toolkit: Toolkit) -> str:
    notes = ", the default" * toolkit.default + ", with files missing" * toolkit.damaged
    return f"CUDA {toolkit.version} in {toolkit.path}{notes}"


def _environment_text(environment: Environment) -> str:
    if environment.python is None:
        return f"unusable in {environment.path}: its Python is gone"
    where = f"in {environment.path} (Python {environment.python})"
    if "torch" not in environment.packages:
        return f"none {where}"
    build = f"CUDA {environment.cuda}" if environment.cuda else "CPU only"
    return f"{build} {where}: " + ", ".join(
        f"{name} {version}" for name, version in environment.packages.items()
    )
