"""Define the verbs that change a host and install nothing: undo, use, remove and clean."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import fleet_views, options, output, prompts
from wslcuda.cli.progress import Display
from wslcuda.results import HostReport, Report
from wslcuda.settings.request import HOSTS, SETTINGS

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags, UseFlags


def _define(helps: Mapping[str, str], *more: str) -> Callable[[Callable[..., int]], click.Command]:
    """Make a command with the settings that `helps` words anew, `more`, and those for hosts."""
    names = [*helps, "wait", *more, *(name for name in SETTINGS if SETTINGS[name].group == HOSTS)]
    params = options.build_setting_options(names, dict(helps))
    params += [options.build_sudo_option(), *options.build_change_options()]
    return click.command(cls=options.GroupedCommand, params=params)


@_define(
    {"user": "Revert your last run for this user. Default: your last run."},
    "cuda_mirror",
    "proxy",
    "ca_file",
)
def undo(
    yes: bool, dry_run: bool, verbose: bool, as_json: bool, **settings: "Unpack[Flags]"
) -> int:
    """Revert your last up. Each further undo reverts the run before that.

    It shows its plan first, with whatever it cannot restore.

    \b
    Examples:
      wslcuda undo --dry-run
      wslcuda undo -H gpu1
    """
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.undo(
            yes=yes, dry_run=dry_run, confirm=prompts.confirm_plan, on_event=display, **settings
        )
    exceptions = ", but for what the warnings name" if report.hosts[0].warnings else ""
    idle = "Nothing to undo: the journal has no run of yours."
    return _finish(
        report, display, dry_run, as_json, idle, f"Done: that run is undone{exceptions}."
    )


@_define({"user": "For whom it is done, as undo --user counts it."})
@click.argument("cuda", metavar="X.Y")
def use(
    cuda: str,
    yes: bool,
    dry_run: bool,
    verbose: bool,
    as_json: bool,
    **settings: "Unpack[UseFlags]",
) -> int:
    """Make a toolkit that is installed the default. Each environment keeps its own.

    \b
    Examples:
      wslcuda use 11.6
    """
    with Display(as_json, settings["sudo_password"], verbose) as display:
        report = wslcuda.use(cuda, dry_run=dry_run, on_event=display, **settings)
    stack = report.hosts[0].stack
    done = f"CUDA {stack and stack.cuda} is the default"
    idle = output.style(done + " already.", "green", bold=True)
    return _finish(report, display, dry_run, as_json, idle, done + ".")


@_define({"user": "Whose environment or toolkit it is."})
@click.argument("what", metavar="[PATH|X.Y]", required=False)
def remove(
    what: str | None,
    yes: bool,
    dry_run: bool,
    verbose: bool,
    as_json: bool,
    **settings: "Unpack[Flags]",
) -> int:
    """Delete an environment or a toolkit. Files of your own in it stay.

    It shows its plan first, and refuses what is in use.

    \b
    Examples:
      wslcuda remove ~/paper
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
    return _finish(report, display, dry_run, as_json, "Nothing to remove.")


@_define({"no_system": "Only what is in your home, without sudo."})
@click.option("--last-too", is_flag=True, help="Also give up the undo of the last run.")
@click.option(
    "--keep-addons", is_flag=True, help="Keep the extensions that were built or downloaded."
)
def clean(
    last_too: bool,
    keep_addons: bool,
    yes: bool,
    dry_run: bool,
    verbose: bool,
    as_json: bool,
    **settings: "Unpack[Flags]",
) -> int:
    """Delete caches, downloaded debs and old backups.

    Its plan says which runs can then no longer be undone.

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
    return _finish(report, display, dry_run, as_json, "Nothing to clean.")


def _finish(
    report: Report[HostReport],
    display: Display,
    dry_run: bool,
    as_json: bool,
    idle: str,
    done: str = "Done.",
) -> int:
    """Print the outcome, and return the exit status."""
    host = report.hosts[0]
    if len(report.hosts) > 1:
        display.print_lines(fleet_views.format_summary(report, was_applied=not dry_run))
    elif not report.ok:
        output.print_host_error(host, host.log)
    elif not host.steps or dry_run:
        display.print_lines(["Nothing was changed." if host.steps else idle])
    else:
        display.print_lines(["", output.style(done, "green", bold=True)])
    if as_json:
        output.print_json(report.as_json())
    return report.exit_status
