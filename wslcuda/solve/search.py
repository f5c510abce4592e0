"""Answer a query from the catalog, asking the index no more than the answer needs."""

import re
from dataclasses import dataclass, field, replace

from wslcuda.catalog import torch
from wslcuda.catalog.torch import Build
from wslcuda.solve import filters, listing
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.discovery import Finder
from wslcuda.solve.listing import IndexView
from wslcuda.solve.queries import Query
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

_NO_RELEASE = ("no-such-cuda-build", "no-wheel-for-python")


@dataclass(frozen=True)
class Choice:
    build: Build
    python: str
    packages: dict[str, str]
    index_url: str | None
    """None for PyPI."""
    series: str | None
    """The toolkit's."""
    is_kept: bool = False
    seen: list[Build] = field(default_factory=list)
    """Every build that was weighed, as the index has it."""


def choose(query: Query) -> Choice:
    """Return the best build. It is a nightly if one is asked for, or if no release fits."""
    constraints = query.constraints
    if "torch" in constraints.wheel_files:
        return _choose_wheel_file(query)
    if constraints.nightly or torch.is_nightly(query.version or ""):
        return _search(replace(query, nightly=True))
    try:
        return _search(query)
    except Problem as no_release:
        is_open = constraints.nightly is None and not (
            query.version or query.request.libtorch_debug
        )
        if not (is_open and query.index and no_release.code in _NO_RELEASE):
            raise
        try:
            return _search(replace(query, nightly=True))
        except Problem:
            raise no_release from None


def list_catalog_builds(query: Query, variants: list[str]) -> list[Build]:
    """List the catalog's builds in scope. One without a torchvision has to be asked for."""
    builds = [
        _replace_companions(build, query.constraints)
        for build in torch.load_builds(query.platform)
        if build.variant in variants
        and torch.is_match(build.torch, query.version)
        and (build.torchvision or query.version)
    ]
    if query.constraints.torch_mirror == "pypi":
        return [build.to_pypi_build() for build in builds]
    return builds


def _replace_companions(build: Build, constraints: Constraints) -> Build:
    """Return the build with the other companions that go with it, where those are pinned."""
    if not (constraints.limits or constraints.companions):
        return build
    from wslcuda.catalog.packages import load_corrections

    usual, others = build.list_packages(""), dict(constraints.companions)
    for patch in load_corrections().first_patches:
        limit = constraints.limits.get(patch.name)
        is_pinned = limit and re.search(rf"=={re.escape(patch.version)}\b", limit.specifier or "")
        if is_pinned and torch.strip_variant(usual.get(patch.name, "")) == patch.in_place_of:
            others[patch.name] = patch.version
    for name in others.keys() & usual.keys():
        usual[name] = re.sub(r"^[^+]+", others[name], usual[name])
    unconfirmed = [*build.unconfirmed, "files"] if constraints.companions else build.unconfirmed
    return replace(
        build,
        torchvision=usual.get("torchvision"),
        torchaudio=usual.get("torchaudio"),
        unconfirmed=tuple(dict.fromkeys(unconfirmed)),
    )


def _search(query: Query) -> Choice:
    mirror, variants = query.constraints.torch_mirror, query.list_variants(query.series)
    if query.index and mirror != "pypi":
        builds = _list_index_builds(query, variants)
    elif query.nightly:
        builds = _list_undated_nightlies(query, variants)
    else:
        builds = list_catalog_builds(query, variants)
    if not builds:
        raise _build_no_build_error(query, variants)
    build = filters.choose_best(builds, query)
    if build is None:
        raise filters.build_refusal(builds, query)
    python = query.choose_python(build) or ""
    # On macOS, PyPI has the very same files, and is the usual way.
    prefers_pypi = query.platform.startswith("macos") and not mirror
    url: str | None = listing.build_index_url(mirror, build.variant, query.nightly)
    if mirror == "pypi" or (prefers_pypi and python in build.pypi):
        build, url = build.mark_confirmed("existence", "files"), None
    packages = query.select_packages(build.list_packages(python))
    return Choice(build, python, packages, url, query.choose_toolkit(build), seen=builds)


def _choose_wheel_file(query: Query) -> Choice:
    """Take the wheel that was named, if it runs here, with the catalog's companions for it."""
    constraints, files = query.constraints, query.constraints.wheel_files
    version, variant = files["torch"]["version"], query.list_variants(query.series)[0]
    nearest = torch.find_nearest(version, variant, query.platform)
    if nearest is None:
        raise Problem("no-such-cuda-build", f"no {variant} build of torch is known for this system")
    is_from_pypi = constraints.torch_mirror == "pypi" or (nearest.pypi and version != nearest.torch)
    build = nearest.to_pypi_build() if is_from_pypi else nearest
    build = replace(build, torch=version, unconfirmed=())
    if not nearest.is_build_of(version, variant):
        build = replace(
            build, variant=variant, torchvision=None, torchaudio=None, min_platform=None
        )
        if build.cuda:
            build = replace(build, unconfirmed=("kernels",))
    if rejecting := filters.find_rejecting(build, query, filters.MACHINE_FILTERS):
        problem = rejecting.build_error([build], query)
        command = constraints.format_command(query.request, wheel=(), cuda=None)
        problem.hint = "For a build that fits, try: " + command
        raise problem
    python = query.python or query.machine.default_python or ""
    known = query.select_packages(build.list_packages(python)) if python in build.pythons else {}
    url = None
    if set(known) - set(files) and not is_from_pypi:
        url = listing.build_index_url(constraints.torch_mirror, variant, nightly=False)
    return Choice(build, python, query.select_packages(known), url, query.choose_toolkit(build))


def _list_index_builds(query: Query, variants: list[str]) -> list[Build]:
    """Fetch the pages of the likely winner and the live variants, and the rest only if need be."""
    known = [] if query.nightly else list_catalog_builds(query, variants)
    if query.nightly and len(variants) > 1:
        variants = _list_live_variants(query, variants, releases=3)
    latest = {variant: torch.find_nearest(None, variant, query.platform) for variant in variants}
    stand_ins = [replace(build, variant=variant) for variant, build in latest.items() if build]
    viable = {
        build.variant
        for build in (*known, *stand_ins)
        if not filters.find_rejecting(build, query, filters.MACHINE_FILTERS)
    }
    if not viable:
        return known or (stand_ins if query.nightly or not query.version else [])
    likely = filters.choose_best(known, query)
    first = viable & {*_list_live_variants(query, variants), likely.variant} if likely else viable
    builds = _fetch_builds(query, known, first)
    winner = filters.choose_best(builds, query)
    if first != viable and (winner is None or winner.variant not in first):
        return _fetch_builds(query, known, viable)
    return builds


def _list_live_variants(query: Query, variants: list[str], releases: int = 1) -> list[str]:
    """List the variants that may have something newer: those of the last releases, and later."""
    catalog = torch.load_builds(query.platform)
    recent = sorted({build.release[:2] for build in catalog})[-releases:]
    live = {build.variant for build in catalog if build.release[:2] in recent}
    newest = max(map(parse_version, live))
    return [variant for variant in variants if variant in live or parse_version(variant) > newest]


def _fetch_builds(query: Query, known: list[Build], variants: set[str]) -> list[Build]:
    """Return `known`, with the builds of `variants` as the index has them."""
    index, platform_version = query.index, query.machine.system.platform_version
    assert index is not None
    urls = {
        variant: listing.build_index_url(query.constraints.torch_mirror, variant, query.nightly)
        for variant in sorted(variants)
    }
    index.gather(urls.values())
    builds = [build for build in known if build.variant not in variants]
    for variant, url in urls.items():
        wants_vision = "torchvision" in (query.constraints.packages or ["torchvision"])
        view = IndexView(index, url, variant, query.platform, platform_version, wants_vision)
        finder = Finder(view, may_guess=query.request.verb == "pick")
        if query.nightly:
            builds += finder.list_nightlies(query.version)
        else:
            builds += [finder.confirm(build) for build in known if build.variant == variant]
            builds += finder.list_releases(query.version, torch.load_builds(query.platform))
    return builds


def _list_undated_nightlies(query: Query, variants: list[str]) -> list[Build]:
    """List libtorch's nightlies, which are named `latest`, so that no index has to be asked."""
    if query.request.needs_python or query.version:
        raise Problem(
            "no-such-cuda-build",
            "nightlies are known only to PyTorch's index, which --offline and "
            "--torch-mirror pypi leave out",
        )
    live = _list_live_variants(query, variants)
    latest = [torch.find_nearest(None, variant, query.platform) for variant in live]
    return [
        replace(
            build,
            torch=torch.UNDATED_NIGHTLY,
            pypi=(),
            unconfirmed=("existence", "kernels") if build.cuda else ("existence",),
        )
        for build in latest
        if build and build.variant in variants
    ]


def _build_no_build_error(query: Query, variants: list[str]) -> Problem:
    if query.nightly:
        url = listing.build_index_url(query.constraints.torch_mirror, variants[0], nightly=True)
        where = url if len(variants) == 1 else url.rpartition("/")[0]
        evidence = [f"{where} lists none with its torchvision."] if query.index else []
        evidence.append("The public index keeps nightlies for 60 days.")
        return Problem("expired-nightly", f"there is no {query.subject}", evidence)
    catalog = torch.load_builds(query.platform)
    same_version = [build for build in catalog if torch.is_match(build.torch, query.version)]
    series = sorted({build.cuda for build in same_version if build.cuda}, key=parse_version)
    if series:
        there = f"are builds for CUDA {', '.join(series)}"
    else:
        there = "is only a CPU build" if same_version else "is no such release"
    evidence = [f"For {query.platform} there {there}."]
    return Problem("no-such-cuda-build", f"there is no {query.subject}", evidence)
