"""Build the flags from the settings, and list them by group."""

import re
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from wslcuda.catalog import cuda, distros
from wslcuda.cli import output, prompts
from wslcuda.results import EXIT_REFUSED, Error
from wslcuda.settings import values
from wslcuda.settings.request import SETTINGS, format_flag, list_settings
from wslcuda.target import Problem

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


# What -h shows of a verb's options, in this order. They also come first in --help.
_COMMON = (
    *("path", "cuda", "torch", "python", "venv", "with_", "requirement", "relax", "rootless"),
    *("gpu", "format", "why", "explain", "fix", "extension", "model", "save", "output", "check"),
    *("shell", "last_too", "yes", "dry_run"),
)


class GroupedCommand(click.Command):
    """-h shows the common options, a sentence for each. --help shows all, by group."""

    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        return ["--help"]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), _SHORT_HELP]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in self._group_records(ctx).items():
            with formatter.section(title):
                formatter.write_dl(records)

    def format_short_help(self, ctx: click.Context) -> str:
        formatter = ctx.make_formatter()
        self.format_usage(ctx, formatter)
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(self.get_short_help_str(200))
        with formatter.section("Common options"):
            formatter.write_dl(
                [
                    (flag.partition(" / ")[0], re.split(r"(?<=\.) ", text)[0])
                    for flag, text in self._group_records(ctx)["Common options"]
                ]
            )
        formatter.write_paragraph()
        formatter.write_text(f"For examples and all options: {ctx.command_path} --help")
        return formatter.getvalue()

    def _group_records(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        records = {each.name or "": each.get_help_record(ctx) for each in self.get_params(ctx)}
        if "path" in records:
            records["path"] = ("PATH", SETTINGS["path"].help)
        groups: dict[str, list[tuple[str, str]]] = {}
        for name in dict.fromkeys([*_COMMON, *records]):
            if record := records.get(name):
                group = SETTINGS[name].group if name in SETTINGS else "Other options"
                groups.setdefault("Common options" if name in _COMMON else group, []).append(record)
        return groups


def _show_short_help(context: click.Context, _parameter: click.Parameter, is_asked: bool) -> None:
    if is_asked and isinstance(context.command, GroupedCommand) and not context.resilient_parsing:
        click.echo(context.command.format_short_help(context), nl=False)
        context.exit()


_SHORT_HELP = click.Option(
    ["-h"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_short_help,
    help="Show only the common options.",
)


class CommandWithCheck(GroupedCommand):
    """What follows -- is the setting `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        place = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:place])
        ctx.params["command"] = args[place + 1 :] or None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


# The help of settings that doctor and verify take in another sense.
DIAGNOSIS_HELPS = {
    "python": "The Python to examine. It may be conda's, or any other.",
    "venv": "The environment to examine. Default: the nearest project's, else the active venv.",
    "pypi_mirror": "Replaces PyPI's simple index.",
    "offline": "Do not ask PyPI. The version that fixes an error may then be unknown.",
    "torch_mirror": "For the commands that it suggests.",
    "gpu": "Check torch against this GPU. It replaces those found here. Repeats.",
}


def build_setting_options(
    names: Iterable[str] = tuple(list_settings("up")), helps: Mapping[str, str] | None = None
) -> list[click.Parameter]:
    """Build the flags of those settings, and the flags that every verb has.

    A value stays text, and is None if it was not given: the library parses and ranks them.
    """
    options: list[click.Parameter] = []
    for name in (name for name in names if name not in ("path", "command")):
        setting, flag = SETTINGS[name], format_flag(name)
        spellings = [f"{flag}/--no-{flag[2:]}" if setting.is_negatable else flag]
        kind: dict[str, Any] = {"is_flag": True, "default": None}
        if setting.bare:
            kind = {"metavar": setting.metavar, "is_flag": False, "flag_value": setting.bare}
        elif setting.metavar:
            kind = {"metavar": setting.metavar, "multiple": True}
        spellings += [*filter(None, [setting.short]), name]
        about = (helps or {}).get(name, setting.help)
        options.append(
            click.Option(
                spellings, help=about, callback=_collapse_repeats, shell_complete=_complete, **kind
            )
        )
    return [
        *options,
        click.Option(
            ["-J", "--ask-vault-pass", "vault_password"],
            is_flag=True,
            callback=prompts.ask_vault_password,
            help="Ask for the password of the inventory's vault.",
        ),
        click.Option(
            ["--wsl"],
            metavar="DISTRO",
            is_eager=True,
            expose_value=False,
            callback=_run_in_wsl,
            help="From Windows: run this whole command inside that WSL distro.",
        ),
        click.Option(["--config"], metavar="FILE", help="A settings file."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
    ]


def build_path_argument() -> click.Parameter:
    return click.Argument(["path"], required=False, shell_complete=_complete)


def build_sudo_option() -> click.Parameter:
    return click.Option(
        ["-K", "--ask-become-pass", "sudo_password"],
        is_flag=True,
        callback=lambda _context, _parameter, may_read: prompts.SudoPassword(may_read),
        help="With no terminal, read the sudo password from standard input.",
    )


def build_change_options() -> list[click.Parameter]:
    return [
        click.Option(["-y", "--yes"], is_flag=True, help="Do not ask before changing."),
        click.Option(["--dry-run"], is_flag=True, help="Only show the plan."),
        click.Option(
            ["-v", "--verbose"], is_flag=True, help="Show Ansible's and apt's own output."
        ),
    ]


def _run_in_wsl(context: click.Context, _parameter: click.Parameter, distro: str | None) -> None:
    if distro is None or context.resilient_parsing:
        return
    from wslcuda.hosts import wsl

    pairs = zip(["", *sys.argv[1:]], sys.argv[1:], strict=False)
    rest = [word for before, word in pairs if "--wsl" not in (before, word.partition("=")[0])]
    try:
        context.exit(wsl.run(distro, rest))
    except Problem as problem:
        output.fail(Error.from_problem(problem), "--json" in rest, EXIT_REFUSED)


def _complete(
    _context: click.Context, parameter: click.Parameter, incomplete: str
) -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    metavar = SETTINGS[parameter.name or ""].metavar or ""
    if re.search("FILE|PATH|DIR|PREFIX|INVENTORY", metavar):
        return [CompletionItem(incomplete, type="file")]
    known = {
        "cuda": cuda.load_releases(),
        "format": values.FORMATS,
        "distro": distros.load_distros(),
    }
    words = known.get(parameter.name or "") or re.findall(r"\b[a-z0-9][\w-]*", metavar)
    return [CompletionItem(word) for word in words if word.startswith(incomplete)]


def _collapse_repeats(context: click.Context, parameter: click.Parameter, value: object) -> object:
    if not isinstance(value, tuple) or context.resilient_parsing:
        return value
    if len(set(value)) > 1:
        if SETTINGS[parameter.name or ""].repeats:
            return value
        raise click.UsageError(f"{parameter.opts[0]} was given more than once", context)
    return value[0] if value else None
