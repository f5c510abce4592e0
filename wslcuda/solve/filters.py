"""The filters hold every reason for which a build does not fit, in the order of asking.

The one list yields the best build, each line of `--why`, and the refusal when no build is left.
"""

from collections.abc import Callable
from typing import NamedTuple

from wslcuda.catalog import cuda, libtorch, torch
from wslcuda.catalog.torch import Build
from wslcuda.index import listing
from wslcuda.solve import fit, pythons
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.queries import TorchQuery
from wslcuda.target import Problem
from wslcuda.target.base.problem import Code
from wslcuda.target.base.system import parse_version

_LAYOUTS = "--torch-mirror replaces .../whl, or names an index or a flat page that lists torch."


class Filter(NamedTuple):
    check: Callable[[Build, TorchQuery], str | None]
    """Returns the reason against a build, or None if it passes."""
    build_error: Callable[[list[Build], TorchQuery], Problem]
    """Gets the builds that it removed, best first."""


def _check_kernels(build: Build, query: TorchQuery) -> str | None:
    gpu = fit.find_unsupported_gpu(build.kernels, query.machine) if build.cuda else None
    return f"no kernels for {fit.format_sm(gpu.capability or '')}" if gpu else None


def _build_kernels_error(builds: list[Build], query: TorchQuery) -> Problem:
    gpus = fit.list_distinct_gpus(query.machine)
    where = "this GPU" if len(gpus) == 1 else "all these GPUs"
    message = f"no {query.subject} runs on {where}"
    newest_first = sorted(builds, key=lambda build: build.release, reverse=True)
    builds_by_gpu = {
        gpu: [
            build
            for build in newest_first
            if cuda.find_best_target(build.kernels, gpu.capability or "")
        ]
        for gpu in gpus
    }
    if all(builds_by_gpu.values()):
        evidence = [
            f"{fit.describe_gpu(gpu)}; torch {fitting[0].name} has kernels for it."
            for gpu, fitting in builds_by_gpu.items()
        ]
        return Problem("mixed-gpus", message, evidence)
    gpu = next(gpu for gpu, fitting in builds_by_gpu.items() if not fitting)
    is_too_new = any(fit.is_too_new(gpu, build.kernels) for build in builds)
    if is_too_new:
        nearest = max(newest_first, key=lambda build: parse_version(build.kernels[-1]))
    else:
        nearest = min(newest_first, key=lambda build: parse_version(build.kernels[0]))
    which = f"torch {nearest.name}"
    if len(builds) > 1 and nearest is newest_first[0] and nearest.cuda == query.series:
        which += f", the last for {query.series},"
    if not is_too_new:
        reach = f"from {fit.format_sm(nearest.kernels[0])}"
    elif parse_version(gpu.capability or "") > parse_version(nearest.kernels[-1]):
        reach = f"up to {fit.format_sm(nearest.kernels[-1])}"
    else:
        reach = "for " + ", ".join(map(fit.format_sm, nearest.kernels))
    code: Code = "gpu-too-new-for-wheel" if is_too_new else "gpu-too-old-for-wheel"
    return Problem(code, message, [f"{fit.describe_gpu(gpu)}; {which} has kernels {reach}."])


def _check_driver(build: Build, query: TorchQuery) -> str | None:
    if not build.cuda or fit.is_driver_enough(build.cuda, query.machine):
        return None
    return f"needs driver {fit.get_minimum_driver(build.cuda, query.machine)}"


def _build_driver_error(builds: list[Build], query: TorchQuery) -> Problem:
    oldest = min((build.cuda or "" for build in builds), key=parse_version)
    problem = fit.build_driver_error(query.series or oldest, query.machine)
    if not query.series:
        problem.evidence.append(f"No older {query.subject} runs on this machine's GPUs.")
    return problem


def _check_platform_version(build: Build, query: TorchQuery) -> str | None:
    if fit.is_platform_new_enough(build.min_platform, query.machine):
        return None
    return f"needs {fit.name_platform(query.machine)} {build.min_platform}"


def _build_platform_error(builds: list[Build], query: TorchQuery) -> Problem:
    name, version = fit.name_platform(query.machine), query.machine.system.platform_version
    nearest = min(builds, key=lambda build: parse_version(build.min_platform or ""))
    return Problem(
        fit.name_platform_error(query.machine),
        f"this {name} is too old for a {query.subject} that otherwise fits",
        [f"It is {version}; torch {nearest.name} needs {nearest.min_platform}."],
    )


def _check_toolkit(build: Build, query: TorchQuery) -> str | None:
    if not build.cuda or query.choose_toolkit(build):
        return None
    return _build_toolkit_error([build], query).message


def _build_toolkit_error(builds: list[Build], query: TorchQuery) -> Problem:
    problem = query.find_toolkit_error(query.list_toolkits(builds[0])[-1])
    assert problem is not None
    return problem


def _check_libtorch(build: Build, query: TorchQuery) -> str | None:
    if not query.request.is_for_libtorch:
        return None
    return libtorch.explain_missing(build, query.platform, query.request.libtorch_debug)


def _build_libtorch_error(builds: list[Build], query: TorchQuery) -> Problem:
    evidence = f"For {builds[0].name}: {_check_libtorch(builds[0], query)}."
    return Problem("no-such-libtorch", f"no {query.subject} that fits has this zip", [evidence])


def _check_published(build: Build, query: TorchQuery) -> str | None:
    where = "PyPI" if query.constraints.torch_mirror == "pypi" else "the index"
    return None if build.pythons else f"not on {where}"


def _build_unpublished_error(builds: list[Build], query: TorchQuery) -> Problem:
    mirror = query.constraints.torch_mirror
    if mirror == "pypi":
        return Problem("no-such-cuda-build", f"no {query.subject} that fits is on PyPI")
    url = listing.build_index_url(mirror, builds[0].variant, query.nightly)
    evidence = [f"{url} lists none with its torchvision, such as {builds[0].torch}."]
    if mirror:
        evidence.append(_LAYOUTS)
    return Problem("no-such-cuda-build", f"no {query.subject} that fits is on the index", evidence)


def find_unmet_constraint(versions: dict[str, str], constraints: Constraints) -> str | None:
    """Say which limit on torch and its companions these versions miss, if any."""
    if not constraints.limits or constraints.torch != constraints.limited_torch:
        return None
    from packaging.specifiers import SpecifierSet

    for name, limit in constraints.limits.items():
        allowed = SpecifierSet(limit.specifier or "", prereleases=True)
        if name not in versions or torch.strip_variant(versions[name]) not in allowed:
            return f"without {limit}"
    return None


def _check_constraints(build: Build, query: TorchQuery) -> str | None:
    return find_unmet_constraint(build.list_packages(query.python or ""), query.constraints)


def _build_constraints_error(builds: list[Build], query: TorchQuery) -> Problem:
    limits = ", ".join(map(str, query.constraints.limits.values()))
    best = ", ".join(f"{name} {version}" for name, version in builds[0].list_packages("").items())
    message = f"no {query.subject} that fits meets the requirements"
    return Problem(
        "requirements-not-met", message, [f"They ask for {limits}; the nearest set is {best}."]
    )


def _check_packages(build: Build, query: TorchQuery) -> str | None:
    is_allowed = query.constraints.allows(build.torch, build.variant)
    return None if is_allowed else "the other packages need another"


def _build_packages_error(builds: list[Build], query: TorchQuery) -> Problem:
    message = f"no {query.subject} that fits goes with the other packages"
    return Problem("requirements-not-met", message)


def _check_python(build: Build, query: TorchQuery) -> str | None:
    if query.request.libtorch and not query.constraints.venv:
        return None
    if query.python:
        return None if query.python in build.pythons else f"no wheel for Python {query.python}"
    if query.choose_python(build):
        return None
    return "no wheel for a Python that is here or can be downloaded"


def _build_python_error(builds: list[Build], query: TorchQuery) -> Problem:
    minor = parse_version(query.python or "3.99")[1]

    def measure_distance(build: Build) -> int:
        return min(abs(parse_version(python)[1] - minor) for python in build.pythons)

    nearest = min(builds, key=measure_distance)
    which = "and its torchvision have" if nearest.torchvision else "has"
    span = pythons.format_span(nearest.pythons)
    evidence = f"torch {nearest.name} {which} wheels for Python {span}."
    python = f"Python {query.python}" if query.python else "any Python to be had"
    message = f"no {query.subject} fits this machine with {python}"
    return Problem("no-wheel-for-python", message, [evidence])


# These hold for a whole variant or release, so the catalog can answer them without the index.
MACHINE_FILTERS = (
    Filter(_check_kernels, _build_kernels_error),
    Filter(_check_driver, _build_driver_error),
    Filter(_check_platform_version, _build_platform_error),
    Filter(_check_toolkit, _build_toolkit_error),
)
ALL = (
    Filter(_check_constraints, _build_constraints_error),
    *MACHINE_FILTERS,
    Filter(_check_libtorch, _build_libtorch_error),
    Filter(_check_published, _build_unpublished_error),
    Filter(_check_python, _build_python_error),
    Filter(_check_packages, _build_packages_error),
)


def find_rejecting(
    build: Build, query: TorchQuery, filters: tuple[Filter, ...] = ALL
) -> Filter | None:
    """Return the first filter that removes `build`, if any does."""
    return next((filter_ for filter_ in filters if filter_.check(build, query)), None)


def choose_best(builds: list[Build], query: TorchQuery) -> Build | None:
    fitting = [build for build in builds if not find_rejecting(build, query)]
    return max(fitting, key=query.rank, default=None)


def build_refusal(builds: list[Build], query: TorchQuery) -> Problem:
    """Return the error of the filter that removed the last candidate."""
    left = sorted(builds, key=query.rank, reverse=True)
    for filter_ in ALL:
        passed = [build for build in left if not filter_.check(build, query)]
        if not passed:
            return filter_.build_error(left, query)
        left = passed
    raise AssertionError("a build passed every filter")
