"""Flags, made from the settings, and listed by group."""

from collections.abc import Iterable
from typing import Any

import click

from wslcuda.settings.request import SETTINGS, flag, settings_of


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            setting = SETTINGS.get(parameter.name or "")
            if record := parameter.get_help_record(ctx):
                groups.setdefault(setting.group if setting else "Options", []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def for_settings(names: Iterable[str] = tuple(settings_of("up"))) -> list[click.Parameter]:
    """Values stay text, and None where not given: the library reads and ranks them."""
    options: list[click.Parameter] = []
    for name in names:
        setting = SETTINGS[name]
        spelling = "--nightly/--no-nightly" if name == "nightly" else flag(name)
        kind: dict[str, Any] = (
            {"metavar": setting.metavar, "multiple": True}
            if setting.metavar
            else {"is_flag": True, "default": None}
        )
        options.append(click.Option([spelling], help=setting.help, callback=_given, **kind))
    return [
        *options,
        click.Option(["--config"], metavar="FILE", help="A settings file."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
    ]


def _given(context: click.Context, parameter: click.Parameter, value: Any) -> object:
    if not isinstance(value, tuple) or parameter.name == "gpu":
        return None if value == () else value
    if len(set(value)) > 1:
        raise click.UsageError(f"{parameter.opts[0]} was given more than once", context)
    return value[0] if value else None
