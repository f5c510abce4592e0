"""Show `pick` for several hosts: the groups, or an inventory that has them."""

from typing import TYPE_CHECKING

import click

import wslcuda
from wslcuda.cli import output, views
from wslcuda.results import FleetPick, Group

if TYPE_CHECKING:
    from wslcuda.cli.flags import PickFlags


def show(settings: "PickFlags", as_group_vars: bool, as_json: bool) -> int:
    result = wslcuda.pick_fleet(**settings)
    for host in result.hosts:
        if host.error:
            click.echo(
                f"{host.name} is in no group: {host.error.message} [{host.error.code}]", err=True
            )
    warnings = dict.fromkeys(warning for host in result.hosts for warning in host.warnings)
    for line in views.format_warnings(list(warnings)):
        click.echo(line, err=True)
    if as_json:
        output.print_json(result.as_json())
    elif as_group_vars:
        click.echo(_render_inventory(result.groups), nl=False)
    elif result.groups:
        click.echo("\n".join(_format_groups(result)))
    return result.exit_status


def _format_groups(result: FleetPick) -> list[str]:
    count = sum(len(group.hosts) for group in result.groups)
    stacks, hosts = output.pluralize(len(result.groups), "stack"), output.pluralize(count, "host")
    lines = [f"{stacks} for {hosts}:"]
    for group in result.groups:
        title = output.style(f"CUDA {group.cuda}, torch {group.torch}", bold=True)
        lines += ["", title, output.wrap("  ", ", ".join(group.hosts), 2)]
        lines += [output.wrap("  - ", reason, 4) for reason in group.reasons]
    return [*lines, "", "--group-vars prints these groups as an inventory, for a second -i."]


def _render_inventory(groups: list[Group]) -> str:
    import yaml

    inventory = {
        f"cuda_{group.cuda}_torch_{group.torch}".replace(".", "_"): {
            "hosts": {name: {} for name in group.hosts},
            "vars": {"wslcuda_cuda": group.cuda, "wslcuda_torch": group.torch},
        }
        for group in groups
    }
    return yaml.safe_dump(inventory, sort_keys=False)
