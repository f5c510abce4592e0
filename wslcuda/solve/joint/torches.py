"""Describe to uv the builds of torch that can be had, and judge which of them a package can use."""

import re
from collections.abc import Container, Iterable, Mapping

from wslcuda.catalog import cuda, packages, torch
from wslcuda.catalog.packages import Need
from wslcuda.catalog.torch import Build
from wslcuda.inputs import specs
from wslcuda.solve import filters, remembered, search
from wslcuda.solve.queries import TorchQuery
from wslcuda.solve.solver import Solution
from wslcuda.target.base import distributions
from wslcuda.target.base.system import parse_version

TRITONS = {"triton", "pytorch-triton"}
_FIRST_WITH_CUDNN_9 = (2, 4)


def list_tiers(start: Solution, as_of: str | None, near: str | None) -> list[list[Build]]:
    """List sets of builds to try one after another. `start` is the machine's own choice."""
    assert start.choice is not None
    first = start.choice.build
    if torch.is_nightly(first.torch) or "torch" in start.constraints.wheel_files:
        return [[first]]
    fitting = _list_fitting(start) or [first]
    tiers = [
        [first] if start.choice.is_kept else [],
        _select_nearest(fitting, parse_version(near)) if near else [],
        _select_as_of(fitting, as_of) if as_of else [],
        [build for build in fitting if start.reuses_toolkit and build.variant == first.variant],
        [build for build in fitting if build.release <= first.release],
        fitting,
    ]
    return [tier for place, tier in enumerate(tiers) if tier and tier not in tiers[:place]]


def _list_fitting(start: Solution) -> list[Build]:
    """List the builds that the request allows and that run here, the best first."""
    assert start.query is not None
    assert start.choice is not None
    request, machine = start.request, start.query.machine
    series = remembered.find_series(request, start.inputs, machine)
    constraints = start.constraints if series else start.inputs
    query = TorchQuery(
        request, constraints, machine, start.query.index, series, start.choice.python
    )
    known = [*search.list_catalog_builds(query, query.list_variants(series)), *start.choice.seen]
    builds = [
        build
        for build in {identify(build): build for build in known}.values()
        if not filters.find_rejecting(build, query)
        and (series or not build.cuda or cuda.is_admitted(constraints.cuda, build.cuda))
    ]
    return sorted(builds, key=query.rank, reverse=True)


def _select_nearest(builds: list[Build], wanted: tuple[int, ...]) -> list[Build]:
    """Select the first minor release from `wanted` on, or else the last before it."""
    minors = sorted({build.release[:2] for build in builds})
    nearest = next((minor for minor in minors if minor >= wanted[:2]), minors[-1])
    return [build for build in builds if build.release[:2] == nearest]


def _select_as_of(builds: list[Build], day: str) -> list[Build]:
    """Select those that were out on that day, or else the first that came to run here."""
    newest = _find_newest_release(day)
    return [build for build in builds if build.release <= newest] or _select_nearest(builds, ())


def was_out(start: Solution, day: str) -> bool:
    """Tell whether some torch that fits, with that solution's Python, was out on that day."""
    newest = _find_newest_release(day)
    return any(build.release <= newest for build in _list_fitting(start))


def may_offer(start: Solution, pin: str | None) -> bool:
    """Tell whether this Python may have a pin that another lacked. Only torch is known."""
    name, _, version = (pin or "").rstrip(",").partition("==")
    fitting = (torch.is_match(build.torch, version) for build in _list_fitting(start))
    return name != "torch" or not re.fullmatch(r"[\d.]+", version) or any(fitting)


def _find_newest_release(day: str) -> tuple[int, ...]:
    out = (version for version, release in packages.load_releases().items() if release.day <= day)
    return max(map(parse_version, out), default=())


def identify(build: Build) -> tuple[str, str]:
    return torch.strip_variant(build.torch), build.variant


def format_span(builds: list[Build]) -> str:
    ends = (min(builds, key=_get_release), max(builds, key=_get_release))
    return " to ".join(dict.fromkeys(torch.strip_variant(build.torch) for build in ends))


def _get_release(build: Build) -> tuple[int, ...]:
    return build.release


def describe(sets: Iterable[Mapping[str, str]], platform: str) -> dict[str, list[str]]:
    """Return what each package of these matched sets needs, but for a build's CUDA libraries.

    PyPI's own torch will not do: it lacks some releases, and knows nothing of our caps.
    """
    described: dict[str, list[str]] = {}
    partners: dict[str, list[str]] = {}
    for versions in sets:
        version = torch.strip_variant(versions["torch"])
        release = packages.load_releases().get(version)
        caps = torch.list_caps(version, platform)
        described[f"torch=={version}"] = [*(release.requires if release else []), *caps]
        for name in sorted(set(versions) - {"torch"}):
            partners.setdefault(f"{name}=={torch.strip_variant(versions[name])}", []).append(
                version
            )
    described |= _describe_tritons([pin.partition("==")[2] for pin in described])
    for pin, torches in partners.items():
        oldest, newest = min(torches, key=parse_version), max(torches, key=parse_version)
        own = ["numpy", "pillow"] if pin.startswith("torchvision") else []
        described[pin] = [f"torch>={oldest},<={newest}", *own]
    return described


def describe_stable_companions() -> dict[str, list[str]]:
    stable = packages.load_corrections().stable_companions
    return {pin: [f"torch>={oldest}"] for pin, oldest in stable.items()}


def measure_distance(start: Solution, near: str) -> tuple[int, ...]:
    """Return the nearest release that fits with that solution's Python. Lower is nearer."""
    fitting = _list_fitting(start)
    return _select_nearest(fitting, parse_version(near))[0].release[:2] if fitting else ()


def keep_limits(
    described: Mapping[str, list[str]], held: Container[str | None]
) -> dict[str, list[str]]:
    """Leave out the floors that choose no torch: those of packages that no line holds down."""
    return {
        pin: [
            line
            for line in lines
            if re.search(r"==|~=|<", line.partition(";")[0])
            or distributions.parse_name(line) in held
        ]
        for pin, lines in described.items()
    }


def list_triton_requirements(version: str) -> list[str]:
    release = packages.load_releases().get(torch.strip_variant(version))
    return [line for line in (release.requires if release else []) if line.startswith("triton")]


def _describe_tritons(versions: list[str]) -> dict[str, list[str]]:
    """Describe the tritons that these pin. They come from torch's index, so PyPI may lack them."""
    pins = [
        re.findall(r"^triton==([\d.]+)(?:;|$)", " ".join(list_triton_requirements(version)))
        for version in versions
    ]
    # Beside a torch that pins none exactly, a package may ask for another.
    return {f"triton=={pin[0]}": [] for pin in pins} if all(pins) else {}


def find_unsuited(build: Build, versions: Mapping[str, str], platform: str) -> dict[str, str]:
    """Say which of these packages cannot use the GPU beside that build, and what each needs."""
    corrections, reasons = packages.load_corrections(), {}
    for need in corrections.needs:
        version = versions.get(need.name, "")
        if specs.admits(need.versions, version) and not _is_met(need, build):
            parts = {"torch": need.torch, "CUDA ": need.cuda, "cuDNN ": need.cudnn}
            parts["CUDA up to "] = need.newest_cuda
            needs = " and ".join(f"{what}{which}" for what, which in parts.items() if which)
            reasons[need.name] = f"PyPI's {need.name} {version} needs {needs}"
    major = _find_pypi_major(build, platform)
    if build.cuda and major not in (None, cuda.parse_major(build.cuda)):
        names = [name for name in corrections.built_for_pypi_torch if name in versions]
        reasons |= {name: f"PyPI's {name} {versions[name]} needs CUDA {major}" for name in names}
    return reasons


def limit_neighbours(
    build: Build, versions: Mapping[str, str], platform: str
) -> tuple[str, ...] | None:
    """Return the nearest versions in which these packages suit the build, or None if none do."""
    corrections, limits = packages.load_corrections(), []
    followers = dict.fromkeys(set(versions) & set(corrections.built_for_pypi_torch), "")
    if find_unsuited(build, followers, platform):
        return None
    for name in sorted(set(versions) & {need.name for need in corrections.needs}):
        rows = list(enumerate(need for need in corrections.needs if need.name == name))
        own = next((at for at, need in rows if specs.admits(need.versions, versions[name])), 0)
        met = [(abs(at - own), need.versions) for at, need in rows if _is_met(need, build)]
        if not met:
            return None
        limits.append(name + min(met)[1])
    return tuple(limits)


def _is_met(need: Need, build: Build) -> bool:
    cudnn = 9 if build.release >= _FIRST_WITH_CUDNN_9 else 8
    return specs.admits(need.torch, torch.strip_variant(build.torch)) and (
        not build.cuda
        or (
            need.cuda in (None, cuda.parse_major(build.cuda))
            and need.cudnn in (None, cudnn)
            and parse_version(build.cuda) <= parse_version(need.newest_cuda or build.cuda)
        )
    )


def _find_pypi_major(build: Build, platform: str) -> int | None:
    for other in torch.load_builds(platform):
        if other.pypi and other.cuda and other.release == build.release:
            return cuda.parse_major(other.cuda)
    return None
