"""Define `wslcuda remove`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import options, outcomes, prompts
from wslcuda.cli.progress import Display
from wslcuda.settings.request import HOSTS, SETTINGS

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

_HELPS = {"user": "Whose environment or toolkit it is."}
_SETTINGS = [
    "user",
    "wait",
    *(name for name, setting in SETTINGS.items() if setting.group == HOSTS),
]


@click.command(
    "remove",
    cls=options.GroupedCommand,
    params=[
        *options.build_setting_options(_SETTINGS, _HELPS),
        options.build_sudo_option(),
        *options.build_change_options(),
    ],
)
@click.argument("what", metavar="PATH|X.Y")
def command(
    what: str, yes: bool, dry_run: bool, verbose: bool, as_json: bool, **settings: "Unpack[Flags]"
) -> int:
    """Delete an environment or a toolkit. Files of your own in it stay.

    It shows its plan first, and refuses what is in use.

    \b
    Examples:
      wslcuda remove ~/paper/.venv
      wslcuda remove 11.7
    """
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.remove(
            what,
            yes=yes,
            dry_run=dry_run,
            confirm=prompts.confirm_plan,
            on_event=display,
            **settings,
        )
    return outcomes.finish_change(
        report, display.print_lines, dry_run, as_json, "Nothing to remove."
    )
