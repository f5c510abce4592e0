"""The command line: parse, call the library, print."""

import signal
import sys

import click

from wslcuda import __version__
from wslcuda.cli import output, pick, plan, status, up
from wslcuda.results import EXIT_INTERRUPTED, EXIT_USAGE, Error, UsageError


@click.group(
    commands=[up.command, plan.command, pick.command, status.command],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="wslcuda %(version)s")
def verbs() -> None:
    """A CUDA toolkit and a matching PyTorch, proven by running them.

    \b
    Start with:
      wslcuda up --cuda 11.7
    """


def main() -> None:
    # A closed terminal and a service manager's stop get the same care for dpkg as Ctrl-C.
    for number in (getattr(signal, "SIGHUP", signal.SIGTERM), signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    as_json = "--json" in sys.argv[1:]
    try:
        sys.exit(verbs.main(prog_name=output.PROGRAM, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(EXIT_USAGE)
    except click.UsageError as error:
        hint = f"See: {error.ctx.command_path} --help" if error.ctx else None
        output.fail(
            Error("bad-usage", error.format_message().rstrip("."), hint=hint), as_json, EXIT_USAGE
        )
    except UsageError as error:
        output.fail(error.error, as_json, EXIT_USAGE)
    except click.Abort:
        output.fail(Error("interrupted", "interrupted"), as_json, EXIT_INTERRUPTED)
