"""Write the verbs and flags of docs/reference/cli.md from the command line itself."""

import inspect
from pathlib import Path

import click

from wslcuda.cli import verbs
from wslcuda.cli.options import CommandWithCheck
from wslcuda.settings.request import SETTINGS, format_flag

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/cli.md"
# What stands above this line in the page is written by hand.
_MARKER = "<!-- The rest is generated from the command line by ./run docs. -->"


def render_page() -> str:
    context = click.Context(verbs)
    commands = [
        *filter(None, (verbs.get_command(context, name) for name in verbs.list_commands(context)))
    ]
    # A verb may take a setting in a sense of its own, and then has a row of its own.
    groups: dict[str, dict[tuple[str, str, str], list[str]]] = {}
    for command in commands:
        takes_check = isinstance(command, CommandWithCheck)
        for option in [*command.params, *([click.Argument(["command"])] if takes_check else [])]:
            setting = SETTINGS.get(option.name or "")
            if isinstance(option, click.Option):
                cells = (_render_flags(option), option.help or "")
            elif setting and option.name in ("path", "command"):
                cells = (f"`{format_flag(option.name)}`", setting.help)
            else:
                continue
            if not setting or setting.flag_only:
                stored = ""
            else:
                stored = "project" if setting.in_project else "yes"
            rows = groups.setdefault(setting.group if setting else "Other options", {})
            rows.setdefault((*cells, stored), []).append(str(command.name))
    tables = [
        f"## {title}\n\n| Flag | Meaning | Stored | Commands |\n|---|---|---|---|\n"
        + "\n".join(
            _render_row(*key, _render_names(names, commands)) for key, names in rows.items()
        )
        for title, rows in groups.items()
    ]
    head = PAGE.read_text().partition(_MARKER)[0] + _MARKER
    return "\n\n".join([head, "## Commands", *map(_render_verb, commands), *tables]) + "\n"


def _render_names(names: list[str], commands: list[click.Command]) -> str:
    others = [str(command.name) for command in commands if command.name not in names]
    if len(others) >= len(names):
        return ", ".join(names)
    return "all but " + ", ".join(others) if others else "all"


def _render_verb(command: click.Command) -> str:
    about, _, examples = inspect.cleandoc(command.help or "").partition("\b\nExamples:\n")
    lines = "\n".join(line.strip() for line in examples.splitlines())
    text = f"### {command.name}\n\n{about.strip()}"
    return f"{text}\n\n```sh\n{lines}\n```" if lines else text


def _render_flags(option: click.Option) -> str:
    *others, last = sorted(option.opts, key=len) + option.secondary_opts
    return ", ".join(f"`{flag}`" for flag in [*others, f"{last} {option.metavar or ''}".strip()])


def _render_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(render_page())
