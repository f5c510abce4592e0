"""Define `wslcuda run`. Without options, `wslcuda.command` starts it sooner."""

from collections.abc import Sequence

import click

from wslcuda.cli import finding_views, output
from wslcuda.launch import Ended, verb
from wslcuda.nearest import Place


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--venv", metavar="PATH", help="The environment. Default: the nearest project's.")
@click.argument("words", nargs=-1, required=True, metavar="[PATH] COMMAND...")
def command(venv: str | None, words: tuple[str, ...]) -> int:
    """Run a command in the project's environment, with its toolkit.

    If it fails because of the environment, print the cause and the command that fixes it.

    \b
    Examples:
      wslcuda run python train.py --epochs 1
      wslcuda run train.py
      wslcuda run ~/paper nvcc --version
    """
    return verb.main(words, venv, explain)


def explain(words: Sequence[str], place: Place, ended: Ended) -> None:
    from wslcuda.api import run

    findings, is_fixable = run.explain_failure(words, place, ended)
    if findings:
        lines = ["", *finding_views.format_findings(findings)[:-1]]
        lines += [output.adapt_commands("  Or run: wslcuda doctor --fix")] if is_fixable else []
        click.echo("\n".join(lines), err=True)
