"""wslcuda pick"""

from typing import Any

import click

import wslcuda
from wslcuda.cli import options, output, views
from wslcuda.results import PassedOver, Pick
from wslcuda.settings.request import settings_of


@click.command("pick", cls=options.GroupedCommand, params=options.for_settings(settings_of("pick")))
@click.option("--why", is_flag=True, help="Also show each newer build, and why it was passed over.")
def command(why: bool, as_json: bool, **settings: Any) -> int:
    """Say which torch fits this machine or a described one, and how to install it.

    \b
    Examples:
      wslcuda pick --why
      wslcuda pick --gpu "GTX 1060" --driver 580 --os windows --python 3.12
      wslcuda pick --cuda 11.7 --format requirements > requirements.txt
    """
    result = wslcuda.pick(**settings)
    if result.error:
        output.print_error(result.error)
    elif settings["format"] and not as_json:
        # Standard output is only what to paste.
        for line in [*(_why_lines(result) if why else []), *views.warning_lines(result.warnings)]:
            click.echo(line, err=True)
        click.echo(result.text)
    elif not as_json:
        click.echo("\n".join(_lines(result, why)))
    if as_json:
        output.print_json(result.as_json())
    return result.exit_status


def _lines(result: Pick, why: bool) -> list[str]:
    assert result.stack is not None
    lines = [
        views.machine_line(result.system, result.gpus, result.driver),
        views.labelled("Stack", views.stack_text(result.stack)),
        "",
        *(_why_lines(result) if why else _reason_lines(result)),
        *views.warning_lines(result.warnings),
        *[""] * bool(result.warnings),
    ]
    if result.text:
        title = f"In a Python {result.stack.python} environment, run:"
        lines += [_title(title), *("  " + each for each in result.text.splitlines())]
    if result.up_command:
        title = "Or let wslcuda install it, and prove it:" if result.text else "To install it:"
        lines += [_title(title), "  " + output.as_typed_here(result.up_command)]
    return lines


def _title(text: str) -> str:
    return output.styled(text, bold=True)


def _reason_lines(result: Pick) -> list[str]:
    return [*(output.wrapped("  - ", each) for each in result.reasons), ""]


def _why_lines(result: Pick) -> list[str]:
    """A line for each variant and reason, with the releases that it covers."""
    groups: dict[tuple[str, str], list[PassedOver]] = {}
    for each in result.passed_over:
        groups.setdefault((each.variant, each.reason), []).append(each)
    spans = {
        key: " to ".join(
            dict.fromkeys(each.torch.partition("+")[0] for each in (group[-1], group[0]))
        )
        for key, group in groups.items()
    }
    width = max(map(len, spans.values()), default=0)
    rows = [
        output.wrapped(f"  {variant:<6} {span:<{width}}  ", reason)
        for (variant, reason), span in spans.items()
    ]
    title = "Passed over:" if rows else "Nothing as new was passed over."
    return [*_reason_lines(result), _title(title), *rows, ""]
