"""The command line parses its arguments, calls the library, and prints."""

import importlib
import io
import os
import signal
import sys

import click

from wslcuda import __version__
from wslcuda.cli import output
from wslcuda.results import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE, Error, UsageError
from wslcuda.target.base import command_line, failure_hints, shell

_VERBS = {
    "Install": ("up", "plan", "pick", "lock", "bundle", "undo"),
    "Work": ("run", "why"),
    "Diagnose": ("status", "doctor", "verify"),
    "Switch": ("use", "env"),
    "Free disk space": ("remove", "clean"),
}


_UPKEEP = ("undo", "use", "remove", "clean")


class _Verbs(click.Group):
    """A verb's file is imported only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _VERBS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        file, name = ("upkeep", cmd_name) if cmd_name in _UPKEEP else (cmd_name, "command")
        command: click.Command = getattr(importlib.import_module("wslcuda.cli." + file), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            near = "".join(
                f"; did you mean {name}?" for name in difflib.get_close_matches(args[0], names, 1)
            )
            ctx.fail(f"there is no command {args[0]!r}{near}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _VERBS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl(
                    [(str(command.name), command.get_short_help_str(200)) for command in commands]
                )


@click.group(
    cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, message="wslcuda %(version)s")
def verbs() -> None:
    """Make a cloned ML project run on your GPU, or set up CUDA and PyTorch.

    \b
    Examples:
      wslcuda up .
      wslcuda up --cuda 11.7
      wslcuda up -h
    """


def _prepare() -> None:
    if sys.argv[1:2] == ["run"]:  # Its words are another program's.
        return
    command_line.drop_logins(sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1])
    if "SUDO_USER" in os.environ:
        from wslcuda.target.net import network

        network.inherit_from_sudo()
    # A closed terminal and a service manager's stop get the same care for dpkg as Ctrl-C.
    for number in (getattr(signal, "SIGHUP", signal.SIGTERM), signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if os.name == "nt" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe's code page lacks most letters.


def main() -> None:
    _prepare()
    as_json = "--json" in sys.argv[1:]
    try:
        sys.exit(
            verbs.main(
                prog_name=output.PROGRAM, complete_var="_WSLCUDA_COMPLETE", standalone_mode=False
            )
        )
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
        output.fail(Error.from_problem(failure_hints.from_os_error(error)), as_json, EXIT_FAILED)
    except Exception as error:
        output.fail(_describe_bug(error), as_json, EXIT_FAILED)


def _describe_bug(error: Exception) -> Error:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[-3:]
    where = [f"in {frame.name}, {frame.filename}:{frame.lineno}" for frame in frames]
    message = shell.redact(f"wslcuda has a bug: {type(error).__name__}: {error}")[:300]
    return Error("internal-error", message, where, "Please report it, with these lines.")
