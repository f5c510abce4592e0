"""Every reason for which a build does not fit, in the order in which they are asked.

A sieve gives one build's reason, for `--why`, and the refusal for when it stops all that are left.
"""

from collections.abc import Callable
from typing import NamedTuple

from wslcuda.catalog import cuda, libtorch, torch
from wslcuda.catalog.torch import Build
from wslcuda.settings.request import Request
from wslcuda.solve import fit, listing, pythons, toolkits
from wslcuda.solve.queries import Query
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version

_LAYOUTS = "--torch-mirror stands for .../whl, or names an index or a flat page that lists torch."


class Filter(NamedTuple):
    reason: Callable[[Build, Query], str | None]
    refusal: Callable[[list[Build], Query], Problem]
    """Gets the builds that it stopped, best first."""


def _check_kernels(build: Build, question: Query) -> str | None:
    gpu = fit.find_unsupported_gpu(build.kernels, question.machine) if build.cuda else None
    return f"no kernels for {fit.format_sm(gpu.capability or '')}" if gpu else None


def _build_kernels_error(builds: list[Build], question: Query) -> Problem:
    gpus = fit.list_distinct_gpus(question.machine)
    where = "this GPU" if len(gpus) == 1 else "all these GPUs"
    message = f"no {question.subject} runs on {where}"
    newest_first = sorted(builds, key=lambda each: each.release, reverse=True)
    serving = {
        gpu: [
            each
            for each in newest_first
            if cuda.find_best_target(each.kernels, gpu.capability or "")
        ]
        for gpu in gpus
    }
    if all(serving.values()):
        evidence = [
            f"{fit.describe_gpu(gpu)}; torch {each[0].name} has kernels for it."
            for gpu, each in serving.items()
        ]
        return Problem("mixed-gpus", message, evidence)
    gpu = next(gpu for gpu, each in serving.items() if not each)
    too_new = any(fit.is_too_new(gpu, each.kernels) for each in builds)
    if too_new:
        build = max(newest_first, key=lambda each: parse_version(each.kernels[-1]))
    else:
        build = min(newest_first, key=lambda each: parse_version(each.kernels[0]))
    is_last = len(builds) > 1 and build is newest_first[0] and build.cuda == question.series
    which = f"torch {build.name}" + f", the last for {question.series}," * is_last
    if not too_new:
        reach = f"from {fit.format_sm(build.kernels[0])}"
    elif parse_version(gpu.capability or "") > parse_version(build.kernels[-1]):
        reach = f"up to {fit.format_sm(build.kernels[-1])}"
    else:
        reach = "for " + ", ".join(map(fit.format_sm, build.kernels))
    code = "gpu-too-new-for-wheel" if too_new else "gpu-too-old-for-wheel"
    return Problem(code, message, [f"{fit.describe_gpu(gpu)}; {which} has kernels {reach}."])


def _check_driver(build: Build, question: Query) -> str | None:
    if not build.cuda or fit.is_driver_enough(build.cuda, question.machine):
        return None
    return f"needs driver {fit.get_minimum_driver(build.cuda, question.machine)}"


def _build_driver_error(builds: list[Build], question: Query) -> Problem:
    least = min((each.cuda or "" for each in builds), key=parse_version)
    problem = fit.build_driver_error(question.series or least, question.machine)
    if not question.series:
        problem.evidence.append(f"No older {question.subject} runs on this machine's GPUs.")
    return problem


def _name_platform(question: Query) -> str:
    return "macOS" if question.machine.system.os == "macos" else "glibc"


def _check_platform_version(build: Build, question: Query) -> str | None:
    is_met = fit.is_platform_new_enough(build.floor, question.machine)
    return None if is_met else f"needs {_name_platform(question)} {build.floor}"


def _build_platform_error(builds: list[Build], question: Query) -> Problem:
    name, least = (
        _name_platform(question),
        min(builds, key=lambda each: parse_version(each.floor or "")),
    )
    return Problem(
        f"{name.lower()}-too-old",
        f"this {name} is too old for a {question.subject} that otherwise fits",
        [
            f"It is {question.machine.system.platform_version}; torch {least.name} needs {least.floor}."
        ],
    )


def _check_toolkit(build: Build, question: Query) -> str | None:
    if not build.cuda or question.choose_toolkit(build):
        return None
    return _build_toolkit_error([build], question).message


def _build_toolkit_error(builds: list[Build], question: Query) -> Problem:
    series = question.list_toolkits(builds[0])[-1]
    problem = toolkits.find_error(series, question.request, question.machine)
    assert problem is not None
    return problem


def _check_libtorch(build: Build, question: Query) -> str | None:
    if not question.request.is_for_libtorch:
        return None
    return libtorch.explain_missing(build, question.platform, question.request.libtorch_debug)


def _build_libtorch_error(builds: list[Build], question: Query) -> Problem:
    evidence = f"For {builds[0].name}: {_check_libtorch(builds[0], question)}."
    return Problem("no-such-libtorch", f"no {question.subject} that fits has this zip", [evidence])


def _check_published(build: Build, question: Query) -> str | None:
    where = "PyPI" if question.request.torch_mirror == "pypi" else "the index"
    return None if build.pythons else f"not on {where}"


def _build_unpublished_error(builds: list[Build], question: Query) -> Problem:
    mirror = question.request.torch_mirror
    if mirror == "pypi":
        return Problem("no-such-cuda-build", f"no {question.subject} that fits is on PyPI")
    url = listing.build_index_url(mirror, builds[0].variant, question.nightly)
    evidence = [f"{url} lists none with its torchvision, such as {builds[0].torch}."]
    evidence += [_LAYOUTS] * bool(mirror)
    message = f"no {question.subject} that fits is on the index"
    return Problem("no-such-cuda-build", message, evidence)


def find_unmet_constraint(versions: dict[str, str], request: Request) -> str | None:
    """Which of the requirements' limits on torch and its companions these versions miss."""
    if not request.steering.limits or request.torch != request.steering.limited_torch:
        return None
    from packaging.specifiers import SpecifierSet

    for name, limit in request.steering.limits.items():
        version = versions.get(name)
        if not (
            version and SpecifierSet(limit).contains(torch.strip_variant(version), prereleases=True)
        ):
            return f"without {name}{limit}"
    return None


def _check_constraints(build: Build, question: Query) -> str | None:
    return find_unmet_constraint(build.packages(question.python or ""), question.request)


def _build_constraints_error(builds: list[Build], question: Query) -> Problem:
    limits = ", ".join(name + each for name, each in question.request.steering.limits.items())
    best = ", ".join(f"{name} {each}" for name, each in builds[0].packages("").items())
    message = f"no {question.subject} that fits meets the requirements"
    return Problem(
        "requirements-not-met", message, [f"They ask for {limits}; the nearest set is {best}."]
    )


def _check_python(build: Build, question: Query) -> str | None:
    if question.request.libtorch and not question.request.needs_python:
        return None
    if question.python:
        return (
            None if question.python in build.pythons else f"no wheel for Python {question.python}"
        )
    is_possible = pythons.choose(build, question.request, question.machine, question.index)
    return None if is_possible else "no wheel for a Python that is here or can be downloaded"


def _build_python_error(builds: list[Build], question: Query) -> Problem:
    minor = parse_version(question.python or "3.99")[1]
    nearest = min(
        builds, key=lambda b: min(abs(parse_version(each)[1] - minor) for each in b.pythons)
    )
    which = "and its torchvision have" if nearest.torchvision else "has"
    evidence = (
        f"torch {nearest.name} {which} wheels for Python {pythons.format_span(nearest.pythons)}."
    )
    python = f"Python {question.python}" if question.python else "any Python to be had"
    message = f"no {question.subject} fits this machine with {python}"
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
)


def find_rejecting(
    build: Build, question: Query, sieves: tuple[Filter, ...] = ALL
) -> Filter | None:
    return next((each for each in sieves if each.reason(build, question)), None)


def choose_best(builds: list[Build], question: Query) -> Build | None:
    fitting = [each for each in builds if not find_rejecting(each, question)]
    return max(fitting, key=question.rank, default=None)


def build_refusal(builds: list[Build], question: Query) -> Problem:
    """That of the sieve which stops the last of them: it is what binds."""
    left = sorted(builds, key=question.rank, reverse=True)
    for sieve in ALL:
        passed = [each for each in left if not sieve.reason(each, question)]
        if not passed:
            return sieve.refusal(left, question)
        left = passed
    raise AssertionError("a build passed every sieve")
