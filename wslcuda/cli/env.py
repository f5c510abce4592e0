"""wslcuda env"""

import os
import re
import shlex
from typing import Any

import click

import wslcuda
from wslcuda.cli import options, output
from wslcuda.results import HostVariables

SHELLS = ("bash", "zsh", "fish", "powershell")
_HELPS = {
    "cuda": "That series' environment, or its toolkit alone where it has none.",
    "venv": "The environment. Default: that of your last up.",
    "conda": "A conda environment.",
}


@click.command(
    "env",
    cls=options.GroupedCommand,
    params=[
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
def command(shell: str | None, as_json: bool, **settings: Any) -> int:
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
    pairs = host.variables.items()
    if shell == "fish":
        path = " ".join(map(_quote_fish, host.path))
        return [
            *(f"set -gx {k} {_quote_fish(v)};" for k, v in pairs),
            f"set -gx PATH {path} $PATH;",
        ]
    if shell in ("powershell", "pwsh"):
        path = ", ".join([*map(_quote_powershell, host.path), "$env:PATH"])
        joined = f"$env:PATH = ({path}) -join [IO.Path]::PathSeparator"
        return [*(f"$env:{k} = {_quote_powershell(v)}" for k, v in pairs), joined]
    path = shlex.quote(":".join(host.path))
    return [*(f"export {k}={shlex.quote(v)}" for k, v in pairs), f'export PATH={path}":$PATH"']


def _detect_shell() -> str:
    return os.path.basename(os.environ.get("SHELL") or ("powershell" if os.name == "nt" else "sh"))


def _quote_fish(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def _quote_powershell(text: str) -> str:
    """It takes curly quotes for quotes, too."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
