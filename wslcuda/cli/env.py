"""Define `wslcuda env`."""

import os
import re
import shlex
from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import options, output
from wslcuda.results import HostVariables

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import Flags

SHELLS = ("bash", "zsh", "fish", "powershell")
_HELPS = {
    "cuda": "The environment of this CUDA version. Without one, the toolkit alone.",
    "venv": "The environment. Default: the nearest project's, else that of your last up.",
    "conda": "A conda environment.",
}


@click.command(
    "env",
    cls=options.GroupedCommand,
    params=[
        options.build_path_argument(),
        *options.build_setting_options(
            ["cuda", "venv", "conda", "user", "host", "accept_new_host_keys"], _HELPS
        ),
        options.build_sudo_option(),
    ],
)
@click.option(
    "--shell",
    type=click.Choice([*SHELLS, "sh", "pwsh"], case_sensitive=False),
    help="Default: yours.",
)
def command(shell: str | None, as_json: bool, **settings: "Unpack[Flags]") -> int:
    """Print the variables of an environment and its toolkit, for your shell.

    \b
    Examples:
      eval "$(wslcuda env --cuda 11.6)"
      wslcuda env --shell fish | source
      wslcuda env --shell powershell | Out-String | Invoke-Expression
    """
    report = wslcuda.env(**settings)
    output.print_host_error(report.hosts[0])
    if as_json:
        output.print_json(report.as_json())
    elif report.ok:
        click.echo("\n".join(format_exports(report.hosts[0], shell or _detect_shell())))
    return report.exit_status


def format_exports(host: HostVariables, shell: str) -> list[str]:
    from wslcuda.target.envs import venv_files  # Slow to import, for --help.

    variables = host.variables.items()
    if shell == "fish":
        lines = [
            f"set -gx {name} {'$' + name + ' ' if name == venv_files.INCLUDE_PATH else ''}"
            f"{_quote_fish(value)};"
            for name, value in variables
        ]
        path = " ".join(map(_quote_fish, host.path))
        return [*lines, f"set -gx PATH {path} $PATH;"]
    if shell in ("powershell", "pwsh"):
        lines = [f"$env:{name} = {_quote_powershell(value)}" for name, value in variables]
        path = ", ".join([*map(_quote_powershell, host.path), "$env:PATH"])
        return [*lines, f"$env:PATH = ({path}) -join [IO.Path]::PathSeparator"]
    lines = [venv_files.format_export(name, value) for name, value in variables]
    path = shlex.quote(":".join(host.path))
    return [*lines, f'export PATH={path}":$PATH"']


def _detect_shell() -> str:
    return os.path.basename(os.environ.get("SHELL") or ("powershell" if os.name == "nt" else "sh"))


def _quote_fish(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def _quote_powershell(text: str) -> str:
    """Quote text for PowerShell, which also takes curly quotes for quotes."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
