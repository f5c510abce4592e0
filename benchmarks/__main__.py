"""The command line of ./run bench."""

import os

import click

from benchmarks import (
    addons,
    choosing,
    downloads,
    explaining,
    idle,
    installing,
    measuring,
    projects,
    relaying,
)

_GROUPS = {
    "pick": choosing,
    "idle": idle,
    "install": installing,
    "download": downloads,
    "project": projects,
    "addon": addons,
    "explain": explaining,
    "relay": relaying,
}


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(list(_GROUPS)))
@click.option(
    "--rounds", default=3, show_default=True, help="Of the long pairs; short ones get more."
)
def main(groups: tuple[str, ...], rounds: int) -> None:
    """Time each pair side by side, and print medians and ratios. Keep the machine idle."""
    click.echo(f"{os.cpu_count()} processors, rounds: {rounds}\n{measuring.HEAD}")
    for name in groups or _GROUPS:
        for result in _GROUPS[name].measure(rounds):
            click.echo(result)


main(prog_name="./run bench")
