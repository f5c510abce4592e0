"""Answer a Question from the catalog, asking the index no more than the answer needs."""

from dataclasses import dataclass, field, replace

from wslcuda.catalog import torch
from wslcuda.catalog.torch import Build
from wslcuda.solve import listing, pythons, sieves
from wslcuda.solve.discovery import Finder
from wslcuda.solve.listing import Shelf
from wslcuda.solve.question import Question
from wslcuda.target import Problem, numbers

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


def choose(question: Question) -> Choice:
    """A nightly if that is asked for, or if no release fits."""
    request = question.request
    if "torch" in request.steering.files:
        return _of_a_file(question)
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


def from_catalog(question: Question, variants: list[str]) -> list[Build]:
    """One without a torchvision counts only if --torch names it."""
    found = [
        each
        for each in torch.builds(question.platform)
        if each.variant in variants
        and torch.matches(each.torch, question.wanted)
        and (each.torchvision or question.wanted)
    ]
    is_pypi = question.request.torch_mirror == "pypi"
    return [each.as_on_pypi() for each in found] if is_pypi else found


def _search(question: Question) -> Choice:
    request, variants = question.request, question.variants(question.series)
    if question.index and request.torch_mirror != "pypi":
        builds = _with_index(question, variants)
    elif question.nightly:
        builds = _undated_nightlies(question, variants)
    else:
        builds = from_catalog(question, variants)
    if not builds:
        raise _none_exists(question, variants)
    build = sieves.winner(builds, question)
    if build is None:
        raise sieves.refusal(builds, question)
    python = (
        question.python or pythons.choose(build, request, question.machine, question.index) or ""
    )
    # On macOS, PyPI has the very same files, and is the usual way.
    is_usual = question.platform.startswith("macos") and not request.torch_mirror
    url: str | None = listing.index_url(request.torch_mirror, build.variant, question.nightly)
    if request.torch_mirror == "pypi" or (is_usual and python in build.pypi):
        build, url = build.confirming("existence", "files"), None
    packages = question.chosen(build.packages(python))
    return Choice(build, python, packages, url, question.toolkit(build), seen=builds)


def _of_a_file(question: Question) -> Choice:
    """The wheel that was named, if it runs here, with the companions that the catalog knows."""
    request, files = question.request, question.request.steering.files
    version, variant = files["torch"]["version"], question.variants(question.series)[0]
    relative = torch.nearest(version, variant, question.platform)
    if relative is None:
        raise Problem("no-such-cuda-build", f"no {variant} build of torch is known for this system")
    is_listed = (torch.public(relative.torch), relative.variant) == (torch.public(version), variant)
    is_pypis = request.torch_mirror == "pypi" or (relative.pypi and version != relative.torch)
    build = relative.as_on_pypi() if is_pypis else relative
    if not is_listed:
        build = replace(build, variant=variant, torchvision=None, torchaudio=None, floor=None)
    build = replace(
        build, torch=version, unconfirmed=("kernels",) * (not is_listed and bool(build.cuda))
    )
    if sieve := sieves.stopping(build, question, sieves.OF_THE_MACHINE):
        problem = sieve.refusal([build], question)
        problem.hint = "For a build that fits, try: " + request.command(wheel=(), cuda=None)
        raise problem
    python = question.python or question.machine.default_python or ""
    known = question.chosen(build.packages(python)) if python in build.pythons else {}
    url = None
    if set(known) - set(files) and not is_pypis:
        url = listing.index_url(request.torch_mirror, variant, nightly=False)
    return Choice(build, python, question.chosen(known), url, question.toolkit(build))


def _with_index(question: Question, variants: list[str]) -> list[Build]:
    """First the likely winner's pages and the live variants'; the rest only if need be."""
    known = [] if question.nightly else from_catalog(question, variants)
    if question.nightly and len(variants) > 1:
        variants = _live(question, variants, releases=3)
    latest = {each: torch.nearest(None, each, question.platform) for each in variants}
    stand_ins = [replace(build, variant=variant) for variant, build in latest.items() if build]
    viable = {
        each.variant
        for each in (*known, *stand_ins)
        if not sieves.stopping(each, question, sieves.OF_THE_MACHINE)
    }
    if not viable:
        return known or (stand_ins if question.nightly or not question.wanted else [])
    likely = sieves.winner(known, question)
    asked = viable & {*_live(question, variants), likely.variant} if likely else viable
    builds = _listed(question, known, asked)
    winner = sieves.winner(builds, question)
    if asked != viable and (winner is None or winner.variant not in asked):
        return _listed(question, known, viable)
    return builds


def _live(question: Question, variants: list[str], releases: int = 1) -> list[str]:
    """Those that may have something newer: of the catalog's last releases, or yet to come."""
    catalog = torch.builds(question.platform)
    recent = sorted({each.release[:2] for each in catalog})[-releases:]
    alive = {each.variant for each in catalog if each.release[:2] in recent}
    newest = max(map(numbers, alive))
    return [each for each in variants if each in alive or numbers(each) > newest]


def _listed(question: Question, known: list[Build], variants: set[str]) -> list[Build]:
    """`known`, with `variants` as the index has them."""
    index, request = question.index, question.request
    assert index is not None
    urls = {
        each: listing.index_url(request.torch_mirror, each, question.nightly)
        for each in sorted(variants)
    }
    index.gather(urls.values())
    builds = [each for each in known if each.variant not in variants]
    for variant, url in urls.items():
        shelf = Shelf(index, url, variant, question.platform, question.machine.system.floor)
        finder = Finder(shelf, may_guess=request.verb == "pick")
        if question.nightly:
            builds += finder.nightlies(question.wanted)
        else:
            builds += [finder.confirm(each) for each in known if each.variant == variant]
            builds += finder.releases(question.wanted, torch.builds(question.platform))
    return builds


def _undated_nightlies(question: Question, variants: list[str]) -> list[Build]:
    """libtorch's nightly is named `latest`, so only its variant has to be known."""
    if question.request.needs_python or question.wanted:
        raise Problem(
            "no-such-cuda-build",
            "nightlies are known only to PyTorch's index, which --offline and "
            "--torch-mirror pypi leave out",
        )
    latest = [torch.nearest(None, each, question.platform) for each in _live(question, variants)]
    doubts = ("existence", "kernels")
    return [
        replace(
            each, torch=torch.UNDATED_NIGHTLY, pypi=(), unconfirmed=doubts[: 1 + bool(each.cuda)]
        )
        for each in latest
        if each and each.variant in variants
    ]


def _none_exists(question: Question, variants: list[str]) -> Problem:
    if question.nightly:
        url = listing.index_url(question.request.torch_mirror, variants[0], nightly=True)
        where = url if len(variants) == 1 else url.rpartition("/")[0]
        evidence = [f"{where} lists none with its torchvision."] if question.index else []
        evidence.append("The public index keeps nightlies for 60 days.")
        return Problem("expired-nightly", f"there is no {question.subject}", evidence)
    same = [
        each
        for each in torch.builds(question.platform)
        if torch.matches(each.torch, question.wanted)
    ]
    series = sorted({each.cuda for each in same if each.cuda}, key=numbers)
    if series:
        there = f"are builds for CUDA {', '.join(series)}"
    else:
        there = "is only a CPU build" if same else "is no such release"
    evidence = [f"For {question.platform} there {there}."]
    return Problem("no-such-cuda-build", f"there is no {question.subject}", evidence)
