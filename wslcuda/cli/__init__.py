"""The command line: parse, call the library, print."""

import signal
import sys
import traceback

import click

from wslcuda import __version__
from wslcuda.cli import doctor, env, lock, output, pick, plan, status, undo, up, use, verify
from wslcuda.results import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE, Error, UsageError
from wslcuda.target import causes, command_line, network, shell


@click.group(
    commands=[
        up.command,
        plan.command,
        pick.command,
        status.command,
        doctor.command,
        verify.command,
        use.command,
        env.command,
        undo.command,
        lock.command,
    ],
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
    command_line.drop_logins(sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1])
    network.inherit_from_sudo()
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
        message = shell.redact(error.format_message()).rstrip(".")
        output.fail(Error("bad-usage", message, hint=hint), as_json, EXIT_USAGE)
    except UsageError as error:
        output.fail(error.error, as_json, EXIT_USAGE)
    except click.Abort:
        output.fail(Error("interrupted", "interrupted"), as_json, EXIT_INTERRUPTED)
    except OSError as error:
        output.fail(Error.of(causes.of_os_error(error)), as_json, EXIT_FAILED)
    except Exception as error:
        output.fail(_own_fault(error), as_json, EXIT_FAILED)


def _own_fault(error: Exception) -> Error:
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    where = [f"in {each.name}, {each.filename}:{each.lineno}" for each in frames]
    message = shell.redact(f"wslcuda has a bug: {type(error).__name__}: {error}")[:300]
    return Error("internal-error", message, where, "Please report it, with these lines.")
