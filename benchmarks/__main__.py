"""The command line of ./run bench."""

import os
from pathlib import Path

import click

from benchmarks import (
    addons,
    choosing,
    downloads,
    explaining,
    first_import,
    idle,
    installing,
    measuring,
    projects,
    real_projects,
    relaying,
)

_GROUPS = {
    "pick": choosing.measure,
    "idle": idle.measure,
    "install": installing.measure,
    "download": downloads.measure,
    "project": projects.measure,
    "import": first_import.measure,
    "addon": addons.measure,
    "scatter": addons.measure_scatter,
    "explain": explaining.measure,
    "relay": relaying.measure,
}


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice([*_GROUPS, "projects"]))
@click.option(
    "--rounds", default=3, show_default=True, help="Of the long pairs; short ones get more."
)
@click.option(
    "--clones",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of the projects' clones.",
)
@click.option("--only", multiple=True, metavar="NAME", help="Only this project. Repeats.")
@click.option("--new-gpu", is_flag=True, help="Install the projects for an RTX 5090, with --relax.")
def main(
    groups: tuple[str, ...], rounds: int, clones: Path | None, only: tuple[str, ...], new_gpu: bool
) -> None:
    """Time each pair side by side, and print medians and ratios. Keep the machine idle.

    `projects` runs only if it is named, and alone. It installs real repositories, for hours.
    """
    if "projects" in groups:
        click.echo(real_projects.HEAD)
        for row in real_projects.measure(clones, only, new_gpu):
            click.echo(row)
        return
    click.echo(f"{os.cpu_count()} processors, rounds: {rounds}\n{measuring.HEAD}")
    for name in groups or _GROUPS:
        for result in _GROUPS[name](rounds):
            click.echo(result)


main(prog_name="./run bench")
