"""Answer a query from the catalog, asking the index no more than the answer needs."""

import re
from dataclasses import dataclass, field, replace

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.index import listing
from wslcuda.index.listing import IndexView
from wslcuda.solve import filters, fit
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.discovery import Finder
from wslcuda.solve.queries import TorchQuery
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import venv_state
from wslcuda.target.envs.states import VenvState

_NO_RELEASE = ("no-such-cuda-build", "no-wheel-for-python")


@dataclass(frozen=True)
class TorchChoice:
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


def choose(query: TorchQuery) -> TorchChoice:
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


def list_catalog_builds(query: TorchQuery, variants: list[str]) -> list[Build]:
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


def _search(query: TorchQuery) -> TorchChoice:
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
    return TorchChoice(build, python, packages, url, query.choose_toolkit(build), seen=builds)


def _choose_wheel_file(query: TorchQuery) -> TorchChoice:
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
    return TorchChoice(
        build, python, query.select_packages(known), url, query.choose_toolkit(build)
    )


def _list_index_builds(query: TorchQuery, variants: list[str]) -> list[Build]:
    """Return the builds as the index has them, having fetched as few of its pages as will do.

    Each variant, such as cu118, has pages of its own, and the index may have releases that the
    catalog lacks. A variant that cannot run on this machine is never fetched; where the catalog
    has no build of it for this query, its latest build tells that. Of the others, only the
    catalog's winner and those that still get releases can win, so they are fetched first. The rest
    are fetched only if the index then turns out to lack that winner.
    """
    known = [] if query.nightly else list_catalog_builds(query, variants)
    if query.nightly and len(variants) > 1:
        variants = _list_live_variants(query, variants, releases=3)
    nearest = {variant: torch.find_nearest(None, variant, query.platform) for variant in variants}
    latest = [replace(build, variant=variant) for variant, build in nearest.items() if build]
    runnable = {
        build.variant
        for build in (*known, *latest)
        if not filters.find_rejecting(build, query, filters.MACHINE_FILTERS)
    }
    if not runnable:  # The filters will say why, from these.
        return known or (latest if query.nightly or not query.version else [])
    contenders = runnable
    if catalogs_winner := filters.choose_best(known, query):
        contenders = runnable & {*_list_live_variants(query, variants), catalogs_winner.variant}
    builds = _fetch_builds(query, known, contenders)
    winner = filters.choose_best(builds, query)
    if contenders != runnable and (winner is None or winner.variant not in contenders):
        return _fetch_builds(query, known, runnable)
    return builds


def _list_live_variants(query: TorchQuery, variants: list[str], releases: int = 1) -> list[str]:
    """List the variants that may have something newer: those of the last releases, and later."""
    catalog = torch.load_builds(query.platform)
    recent = sorted({build.release[:2] for build in catalog})[-releases:]
    live = {build.variant for build in catalog if build.release[:2] in recent}
    newest = max(map(parse_version, live))
    return [variant for variant in variants if variant in live or parse_version(variant) > newest]


def _fetch_builds(query: TorchQuery, known: list[Build], variants: set[str]) -> list[Build]:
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


def _list_undated_nightlies(query: TorchQuery, variants: list[str]) -> list[Build]:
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


def _build_no_build_error(query: TorchQuery, variants: list[str]) -> Problem:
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


def keep_if_fitting(query: TorchQuery, state: VenvState) -> TorchChoice | None:
    """Return the installed torch with its companions, if it answers the query and runs here."""
    constraints, machine = query.constraints, query.machine
    version, built_for = state.get("packages", {}).get("torch"), state.get("torch_cuda")
    is_right_kind = not built_for if constraints.cpu else built_for in cuda.load_releases()
    is_replaced = query.request.upgrade or "torch" in constraints.wheel_files
    if is_replaced or not version or not is_right_kind:
        return None
    is_nightly = torch.is_nightly(version)
    variant = cuda.format_variant(built_for) if built_for else torch.CPU
    nearest = torch.find_nearest(version, variant, query.platform)
    kernels = tuple(state["image"]["kernels"]) if "image" in state else ()
    if (
        nearest is None
        or variant not in query.list_variants(query.series)
        or not torch.is_match(version, query.version)
        or not constraints.allows(version, variant)
        or constraints.nightly not in (None, is_nightly)
        or (built_for and fit.find_unsupported_gpu(kernels or nearest.kernels, machine))
        or (built_for and not fit.is_driver_enough(built_for, machine))
    ):
        return None
    is_listed = nearest.is_build_of(version, variant)
    is_from_pypi = "+" not in version and (
        not is_listed or "+" in nearest.torch or constraints.torch_mirror == "pypi"
    )
    build, python = nearest.to_pypi_build() if is_from_pypi else nearest, state["python"]
    known = build.list_packages(python) if is_listed and python in nearest.pythons else {}
    packages = _add_companions(query, state, known, needs_vision=bool(nearest.torchvision))
    if packages is None or not all(
        torch.is_match(packages.get(name, ""), pinned)
        for name, pinned in constraints.companions.items()
    ):
        return None
    if not is_listed:
        build = replace(build, torch=version, variant=variant, unconfirmed=("kernels",))
    build = replace(build, kernels=kernels or build.kernels)
    url = None
    if not is_from_pypi:
        url = listing.build_index_url(constraints.index_mirror, variant, is_nightly)
    return TorchChoice(build, python, packages, url, query.series, is_kept=True)


def _add_companions(
    query: TorchQuery, state: VenvState, known: dict[str, str], needs_vision: bool
) -> dict[str, str] | None:
    """Return the installed torch's set, or None if a companion that is needed cannot be named.

    `known` is the catalog's set for that torch.
    """
    constraints = query.constraints
    is_ours = state["pins"].get("torch") == state["packages"]["torch"]
    kept = venv_state.select_matched_set(state["pins"] if is_ours else known or state["packages"])
    asked = {*constraints.packages, *constraints.limits}
    added = {name: version for name, version in known.items() if name in asked}
    packages = query.select_packages(added | kept)
    needed = () if known else constraints.packages
    if not (is_ours or constraints.packages) and needs_vision:
        needed = ("torchvision",)
    if set(needed) - set(packages) or filters.find_unmet_constraint(packages, constraints):
        return None
    return packages
