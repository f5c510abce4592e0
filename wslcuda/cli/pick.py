"""Define `wslcuda pick`."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import options, output, views
from wslcuda.results import PassedOver, Pick, SeveralHosts
from wslcuda.settings.request import list_settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wslcuda.cli.flags import PickFlags


@click.command(
    "pick",
    cls=options.GroupedCommand,
    params=[options.build_path_argument(), *options.build_setting_options(list_settings("pick"))],
)
@click.option("--why", is_flag=True, help="Also say why each newer build was rejected.")
@click.option("--group-vars", is_flag=True, help="With -i, print the groups as an inventory.")
def command(why: bool, group_vars: bool, as_json: bool, **settings: "Unpack[PickFlags]") -> int:
    """Say which torch fits a machine, and how to install it.

    For several hosts, group them by the fewest stacks that serve them all.

    \b
    Examples:
      wslcuda pick --why
      wslcuda pick -i inventory
      wslcuda pick --with vllm --gpu "RTX 4090"
      wslcuda pick --gpu "GTX 1060" --driver 580 --os windows --python 3.12
      wslcuda pick --cuda 11.7 --format requirements > requirements.txt
    """
    try:
        result = None if group_vars else wslcuda.pick(**settings)
    except SeveralHosts:
        result = None
    if result is None:
        from wslcuda.cli import pick_fleet

        return pick_fleet.show(settings, group_vars, as_json)
    if result.error:
        output.print_error(result.error)
    elif settings["format"] and not as_json:
        # Standard output is only what to paste.
        for line in [
            *(_format_passed_over(result) if why else []),
            *views.format_warnings(result.warnings),
        ]:
            click.echo(line, err=True)
        click.echo(result.text)
    elif not as_json:
        click.echo("\n".join(_format_result(result, why)))
    if as_json:
        output.print_json(result.as_json())
    return result.exit_status


def _format_result(result: Pick, why: bool) -> list[str]:
    assert result.stack is not None
    lines = [
        views.format_machine(result.system, result.gpus, result.driver),
        views.format_field("Stack", views.format_stack(result.stack)),
        *views.format_resolution(result.stack),
        "",
        *(_format_passed_over(result) if why else _format_reasons(result)),
        *views.format_warnings(result.warnings),
    ]
    if result.warnings:
        lines.append("")
    if result.text:
        title = f"In a Python {result.stack.python} environment, run:"
        lines += [_format_title(title), *("  " + line for line in result.text.splitlines())]
    if result.up_command:
        title = "Or let wslcuda install it, and prove it:" if result.text else "To install it:"
        lines += [_format_title(title), "  " + output.adapt_commands(result.up_command)]
    return lines


def _format_title(text: str) -> str:
    return output.style(text, bold=True)


def _format_reasons(result: Pick) -> list[str]:
    return [*(output.wrap("  - ", reason) for reason in result.reasons), ""]


def _format_passed_over(result: Pick) -> list[str]:
    """Format one line for each variant and reason, with the releases that it covers."""
    groups: dict[tuple[str, str], list[PassedOver]] = {}
    for build in result.passed_over:
        groups.setdefault((build.variant, build.reason), []).append(build)
    spans = {
        key: " to ".join(
            dict.fromkeys(end.torch.partition("+")[0] for end in (group[-1], group[0]))
        )
        for key, group in groups.items()
    }
    width = max(map(len, spans.values()), default=0)
    rows = [
        output.wrap(f"  {variant:<6} {span:<{width}}  ", reason)
        for (variant, reason), span in spans.items()
    ]
    title = "Rejected:" if rows else "No build as new was rejected."
    return [*_format_reasons(result), _format_title(title), *rows, ""]
