"""Define `wslcuda clean`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import options, outcomes, prompts
from wslcuda.cli.progress import Display
from wslcuda.settings.request import HOSTS, SETTINGS

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

_HELPS = {"no_system": "Only what is in your home, without sudo."}
_SETTINGS = [
    "no_system",
    "wait",
    *(name for name, setting in SETTINGS.items() if setting.group == HOSTS),
]


@click.command(
    "clean",
    cls=options.GroupedCommand,
    params=[
        *options.build_setting_options(_SETTINGS, _HELPS),
        options.build_sudo_option(),
        *options.build_change_options(),
    ],
)
@click.option("--last-too", is_flag=True, help="Also give up the undo of the last run.")
@click.option("--keep-addons", is_flag=True, help="Spare the add-ons that were built or fetched.")
def command(
    last_too: bool,
    keep_addons: bool,
    yes: bool,
    dry_run: bool,
    verbose: bool,
    as_json: bool,
    **settings: "Unpack[Flags]",
) -> int:
    """Give back the space of caches, downloaded debs and old backups.

    Its plan says which runs undo can then no longer take back.

    \b
    Examples:
      wslcuda clean --dry-run
      wslcuda clean --no-system
    """
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.clean(
            last_too=last_too,
            keep_addons=keep_addons,
            yes=yes,
            dry_run=dry_run,
            confirm=prompts.confirm_plan,
            on_event=display,
            **settings,
        )
    return outcomes.finish_change(
        report, display.print_lines, dry_run, as_json, "Nothing to clean."
    )
