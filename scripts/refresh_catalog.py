"""Bring wslcuda/catalog/data/torch/ up to date with an index.

It confirms the builds that the index has and adds the releases that the catalog lacks. It drops
nothing, because a mirror may be partial. A new build inherits its kernels, marked as unconfirmed:
read the real list from torch._C._cuda_getArchFlags(), then edit the row.
"""

from dataclasses import replace
from pathlib import Path

import click

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.index import listing
from wslcuda.index.live import LiveIndex
from wslcuda.results import Error
from wslcuda.solve.discovery import Finder
from wslcuda.target import Problem


def refresh(known: tuple[Build, ...], platform: str, mirror: str) -> list[Build]:
    index = LiveIndex(platform)
    with_cuda = (
        [] if platform.startswith("macos") else map(cuda.format_variant, cuda.load_releases())
    )
    urls = {name: listing.build_index_url(mirror, name, False) for name in (torch.CPU, *with_cuda)}
    index.gather(urls.values())
    builds = [build for build in known if build.variant not in urls]
    for variant, url in urls.items():
        view = listing.IndexView(index, url, variant, platform)
        for build in (row for row in known if row.variant == variant):
            listed = view.confirm(build)
            on_pypi = tuple(python for python in build.pypi if python in listed.pythons)
            builds.append(replace(listed, pypi=on_pypi) if listed.pythons else build)
        builds += [build for build in Finder(view).list_releases(None, known) if build.pythons]
    return builds


@click.command(help=__doc__)
@click.argument("mirror", default=listing.DEFAULT_MIRROR)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=torch.locate_table("").parent,
    help="The tables to refresh.",
)
def main(mirror: str, folder: Path) -> None:
    paths = {name: folder / torch.locate_table(name).name for name in torch.PLATFORMS}
    before = {platform: torch.read(path) for platform, path in paths.items()}
    try:
        after = {name: refresh(before[name], name, mirror.rstrip("/")) for name in paths}
    except Problem as problem:
        raise click.ClickException(f"{Error.from_problem(problem)} Nothing was written.") from None
    for platform, path in paths.items():
        torch.write(path, after[platform])
        old_names = {build.name for build in before[platform]}
        for build in after[platform]:
            if build not in before[platform]:
                click.echo(
                    f"{platform}: {'changed' if build.name in old_names else 'added'} {build.name}"
                )


if __name__ == "__main__":
    main()
