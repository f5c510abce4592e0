"""Answer a Question from the catalog, asking the index no more than the answer needs."""

from dataclasses import dataclass, field, replace

from wslcuda.catalog import torch
from wslcuda.catalog.torch import Build
from wslcuda.solve import filters, listing, pythons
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


def choose(question: Query) -> Choice:
    """A nightly if that is asked for, or if no release fits."""
    request = question.request
    if "torch" in request.steering.files:
        return _choose_wheel_file(question)
    if request.nightly or torch.is_nightly(question.wanted or ""):
        return _search(replace(question, nightly=True))
    try:
        return _search(question)
    except Problem as no_release:
        is_open = request.nightly is None and not question.wanted and not request.libtorch_debug
        if not (is_open and question.index and no_release.code in _NO_RELEASE):
            raise
        try:
            return _search(replace(question, nightly=True))
        except Problem:
            raise no_release from None


def list_catalog_builds(question: Query, variants: list[str]) -> list[Build]:
    """One without a torchvision counts only if --torch names it."""
    found = [
        each
        for each in torch.load_builds(question.platform)
        if each.variant in variants
        and torch.is_match(each.torch, question.wanted)
        and (each.torchvision or question.wanted)
    ]
    is_pypi = question.request.torch_mirror == "pypi"
    return [each.to_pypi_build() for each in found] if is_pypi else found


def _search(question: Query) -> Choice:
    request, variants = question.request, question.list_variants(question.series)
    if question.index and request.torch_mirror != "pypi":
        builds = _list_index_builds(question, variants)
    elif question.nightly:
        builds = _list_undated_nightlies(question, variants)
    else:
        builds = list_catalog_builds(question, variants)
    if not builds:
        raise _build_no_build_error(question, variants)
    build = filters.choose_best(builds, question)
    if build is None:
        raise filters.build_refusal(builds, question)
    python = (
        question.python or pythons.choose(build, request, question.machine, question.index) or ""
    )
    # On macOS, PyPI has the very same files, and is the usual way.
    is_usual = question.platform.startswith("macos") and not request.torch_mirror
    url: str | None = listing.build_index_url(request.torch_mirror, build.variant, question.nightly)
    if request.torch_mirror == "pypi" or (is_usual and python in build.pypi):
        build, url = build.mark_confirmed("existence", "files"), None
    packages = question.select_packages(build.packages(python))
    return Choice(build, python, packages, url, question.choose_toolkit(build), seen=builds)


def _choose_wheel_file(question: Query) -> Choice:
    """The wheel that was named, if it runs here, with the companions that the catalog knows."""
    request, files = question.request, question.request.steering.files
    version, variant = files["torch"]["version"], question.list_variants(question.series)[0]
    relative = torch.find_nearest(version, variant, question.platform)
    if relative is None:
        raise Problem("no-such-cuda-build", f"no {variant} build of torch is known for this system")
    is_listed = (torch.strip_variant(relative.torch), relative.variant) == (
        torch.strip_variant(version),
        variant,
    )
    is_pypis = request.torch_mirror == "pypi" or (relative.pypi and version != relative.torch)
    build = relative.to_pypi_build() if is_pypis else relative
    if not is_listed:
        build = replace(build, variant=variant, torchvision=None, torchaudio=None, floor=None)
    build = replace(
        build, torch=version, unconfirmed=("kernels",) * (not is_listed and bool(build.cuda))
    )
    if sieve := filters.find_rejecting(build, question, filters.MACHINE_FILTERS):
        problem = sieve.refusal([build], question)
        problem.hint = "For a build that fits, try: " + request.format_command(wheel=(), cuda=None)
        raise problem
    python = question.python or question.machine.default_python or ""
    known = question.select_packages(build.packages(python)) if python in build.pythons else {}
    url = None
    if set(known) - set(files) and not is_pypis:
        url = listing.build_index_url(request.torch_mirror, variant, nightly=False)
    return Choice(
        build, python, question.select_packages(known), url, question.choose_toolkit(build)
    )


def _list_index_builds(question: Query, variants: list[str]) -> list[Build]:
    """First the likely winner's pages and the live variants'; the rest only if need be."""
    known = [] if question.nightly else list_catalog_builds(question, variants)
    if question.nightly and len(variants) > 1:
        variants = _list_live_variants(question, variants, releases=3)
    latest = {each: torch.find_nearest(None, each, question.platform) for each in variants}
    stand_ins = [replace(build, variant=variant) for variant, build in latest.items() if build]
    viable = {
        each.variant
        for each in (*known, *stand_ins)
        if not filters.find_rejecting(each, question, filters.MACHINE_FILTERS)
    }
    if not viable:
        return known or (stand_ins if question.nightly or not question.wanted else [])
    likely = filters.choose_best(known, question)
    asked = (
        viable & {*_list_live_variants(question, variants), likely.variant} if likely else viable
    )
    builds = _fetch_builds(question, known, asked)
    winner = filters.choose_best(builds, question)
    if asked != viable and (winner is None or winner.variant not in asked):
        return _fetch_builds(question, known, viable)
    return builds


def _list_live_variants(question: Query, variants: list[str], releases: int = 1) -> list[str]:
    """Those that may have something newer: of the catalog's last releases, or yet to come."""
    catalog = torch.load_builds(question.platform)
    recent = sorted({each.release[:2] for each in catalog})[-releases:]
    alive = {each.variant for each in catalog if each.release[:2] in recent}
    newest = max(map(parse_version, alive))
    return [each for each in variants if each in alive or parse_version(each) > newest]


def _fetch_builds(question: Query, known: list[Build], variants: set[str]) -> list[Build]:
    """`known`, with `variants` as the index has them."""
    index, request = question.index, question.request
    assert index is not None
    urls = {
        each: listing.build_index_url(request.torch_mirror, each, question.nightly)
        for each in sorted(variants)
    }
    index.gather(urls.values())
    builds = [each for each in known if each.variant not in variants]
    for variant, url in urls.items():
        shelf = IndexView(
            index, url, variant, question.platform, question.machine.system.platform_version
        )
        finder = Finder(shelf, may_guess=request.verb == "pick")
        if question.nightly:
            builds += finder.list_nightlies(question.wanted)
        else:
            builds += [finder.confirm(each) for each in known if each.variant == variant]
            builds += finder.list_releases(question.wanted, torch.load_builds(question.platform))
    return builds


def _list_undated_nightlies(question: Query, variants: list[str]) -> list[Build]:
    """libtorch's nightly is named `latest`, so only its variant has to be known."""
    if question.request.needs_python or question.wanted:
        raise Problem(
            "no-such-cuda-build",
            "nightlies are known only to PyTorch's index, which --offline and "
            "--torch-mirror pypi leave out",
        )
    latest = [
        torch.find_nearest(None, each, question.platform)
        for each in _list_live_variants(question, variants)
    ]
    doubts = ("existence", "kernels")
    return [
        replace(
            each, torch=torch.UNDATED_NIGHTLY, pypi=(), unconfirmed=doubts[: 1 + bool(each.cuda)]
        )
        for each in latest
        if each and each.variant in variants
    ]


def _build_no_build_error(question: Query, variants: list[str]) -> Problem:
    if question.nightly:
        url = listing.build_index_url(question.request.torch_mirror, variants[0], nightly=True)
        where = url if len(variants) == 1 else url.rpartition("/")[0]
        evidence = [f"{where} lists none with its torchvision."] if question.index else []
        evidence.append("The public index keeps nightlies for 60 days.")
        return Problem("expired-nightly", f"there is no {question.subject}", evidence)
    same = [
        each
        for each in torch.load_builds(question.platform)
        if torch.is_match(each.torch, question.wanted)
    ]
    series = sorted({each.cuda for each in same if each.cuda}, key=parse_version)
    if series:
        there = f"are builds for CUDA {', '.join(series)}"
    else:
        there = "is only a CPU build" if same else "is no such release"
    evidence = [f"For {question.platform} there {there}."]
    return Problem("no-such-cuda-build", f"there is no {question.subject}", evidence)
