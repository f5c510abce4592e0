"""Every reason for which a build does not fit, in the order in which they are asked.

A sieve gives one build's reason, for `--why`, and the refusal for when it stops all that are left.
"""

from collections.abc import Callable
from typing import NamedTuple

from wslcuda.catalog import cuda, libtorch, torch
from wslcuda.catalog.torch import Build
from wslcuda.settings.request import Request
from wslcuda.solve import fit, listing, pythons, toolkits
from wslcuda.solve.question import Question
from wslcuda.target import Problem, numbers

_LAYOUTS = "--torch-mirror stands for .../whl, or names an index or a flat page that lists torch."


class Sieve(NamedTuple):
    reason: Callable[[Build, Question], str | None]
    refusal: Callable[[list[Build], Question], Problem]
    """Gets the builds that it stopped, best first."""


def _kernels(build: Build, question: Question) -> str | None:
    gpu = fit.unserved(build.kernels, question.machine) if build.cuda else None
    return f"no kernels for {fit.sm(gpu.capability or '')}" if gpu else None


def _no_kernels(builds: list[Build], question: Question) -> Problem:
    gpus = fit.distinct_gpus(question.machine)
    where = "this GPU" if len(gpus) == 1 else "all these GPUs"
    message = f"no {question.subject} runs on {where}"
    newest_first = sorted(builds, key=lambda each: each.release, reverse=True)
    serving = {
        gpu: [each for each in newest_first if cuda.best_target(each.kernels, gpu.capability or "")]
        for gpu in gpus
    }
    if all(serving.values()):
        evidence = [
            f"{fit.describe(gpu)}; torch {each[0].name} has kernels for it."
            for gpu, each in serving.items()
        ]
        return Problem("mixed-gpus", message, evidence)
    gpu = next(gpu for gpu, each in serving.items() if not each)
    too_new = any(fit.is_too_new(gpu, each.kernels) for each in builds)
    if too_new:
        build = max(newest_first, key=lambda each: numbers(each.kernels[-1]))
    else:
        build = min(newest_first, key=lambda each: numbers(each.kernels[0]))
    is_last = len(builds) > 1 and build is newest_first[0] and build.cuda == question.series
    which = f"torch {build.name}" + f", the last for {question.series}," * is_last
    if not too_new:
        reach = f"from {fit.sm(build.kernels[0])}"
    elif numbers(gpu.capability or "") > numbers(build.kernels[-1]):
        reach = f"up to {fit.sm(build.kernels[-1])}"
    else:
        reach = "for " + ", ".join(map(fit.sm, build.kernels))
    code = "gpu-too-new-for-wheel" if too_new else "gpu-too-old-for-wheel"
    return Problem(code, message, [f"{fit.describe(gpu)}; {which} has kernels {reach}."])


def _driver(build: Build, question: Question) -> str | None:
    if not build.cuda or fit.driver_suffices(build.cuda, question.machine):
        return None
    return f"needs driver {fit.least_driver(build.cuda, question.machine)}"


def _driver_too_old(builds: list[Build], question: Question) -> Problem:
    least = min((each.cuda or "" for each in builds), key=numbers)
    problem = fit.driver_too_old(question.series or least, question.machine)
    if not question.series:
        problem.evidence.append(f"No older {question.subject} runs on this machine's GPUs.")
    return problem


def _floor_name(question: Question) -> str:
    return "macOS" if question.machine.system.os == "macos" else "glibc"


def _floor(build: Build, question: Question) -> str | None:
    is_met = fit.meets_floor(build.floor, question.machine)
    return None if is_met else f"needs {_floor_name(question)} {build.floor}"


def _floor_too_old(builds: list[Build], question: Question) -> Problem:
    name, least = _floor_name(question), min(builds, key=lambda each: numbers(each.floor or ""))
    return Problem(
        f"{name.lower()}-too-old",
        f"this {name} is too old for a {question.subject} that otherwise fits",
        [f"It is {question.machine.system.floor}; torch {least.name} needs {least.floor}."],
    )


def _toolkit(build: Build, question: Question) -> str | None:
    if not build.cuda or question.toolkit(build):
        return None
    return _no_toolkit([build], question).message


def _no_toolkit(builds: list[Build], question: Question) -> Problem:
    series = question.toolkit_options(builds[0])[-1]
    problem = toolkits.objection(series, question.request, question.machine)
    assert problem is not None
    return problem


def _libtorch(build: Build, question: Question) -> str | None:
    if not question.request.is_for_libtorch:
        return None
    return libtorch.why_missing(build, question.platform, question.request.libtorch_debug)


def _no_libtorch(builds: list[Build], question: Question) -> Problem:
    evidence = f"For {builds[0].name}: {_libtorch(builds[0], question)}."
    return Problem("no-such-libtorch", f"no {question.subject} that fits has this zip", [evidence])


def _published(build: Build, question: Question) -> str | None:
    where = "PyPI" if question.request.torch_mirror == "pypi" else "the index"
    return None if build.pythons else f"not on {where}"


def _not_published(builds: list[Build], question: Question) -> Problem:
    mirror = question.request.torch_mirror
    if mirror == "pypi":
        return Problem("no-such-cuda-build", f"no {question.subject} that fits is on PyPI")
    url = listing.index_url(mirror, builds[0].variant, question.nightly)
    evidence = [f"{url} lists none with its torchvision, such as {builds[0].torch}."]
    evidence += [_LAYOUTS] * bool(mirror)
    message = f"no {question.subject} that fits is on the index"
    return Problem("no-such-cuda-build", message, evidence)


def unmet_limit(versions: dict[str, str], request: Request) -> str | None:
    """Which of the requirements' limits on torch and its companions these versions miss."""
    if not request.steering.limits or request.torch != request.steering.limited_torch:
        return None
    from packaging.specifiers import SpecifierSet

    for name, limit in request.steering.limits.items():
        version = versions.get(name)
        if not (version and SpecifierSet(limit).contains(torch.public(version), prereleases=True)):
            return f"without {name}{limit}"
    return None


def _required(build: Build, question: Question) -> str | None:
    return unmet_limit(build.packages(question.python or ""), question.request)


def _not_required(builds: list[Build], question: Question) -> Problem:
    limits = ", ".join(name + each for name, each in question.request.steering.limits.items())
    best = ", ".join(f"{name} {each}" for name, each in builds[0].packages("").items())
    message = f"no {question.subject} that fits meets the requirements"
    return Problem(
        "requirements-not-met", message, [f"They ask for {limits}; the nearest set is {best}."]
    )


def _python(build: Build, question: Question) -> str | None:
    if question.request.libtorch and not question.request.needs_python:
        return None
    if question.python:
        return (
            None if question.python in build.pythons else f"no wheel for Python {question.python}"
        )
    is_possible = pythons.choose(build, question.request, question.machine, question.index)
    return None if is_possible else "no wheel for a Python that is here or can be downloaded"


def _no_python(builds: list[Build], question: Question) -> Problem:
    minor = numbers(question.python or "3.99")[1]
    nearest = min(builds, key=lambda b: min(abs(numbers(each)[1] - minor) for each in b.pythons))
    which = "and its torchvision have" if nearest.torchvision else "has"
    evidence = f"torch {nearest.name} {which} wheels for Python {pythons.span(nearest.pythons)}."
    python = f"Python {question.python}" if question.python else "any Python to be had"
    message = f"no {question.subject} fits this machine with {python}"
    return Problem("no-wheel-for-python", message, [evidence])


# These hold for a whole variant or release, so the catalog can answer them without the index.
OF_THE_MACHINE = (
    Sieve(_kernels, _no_kernels),
    Sieve(_driver, _driver_too_old),
    Sieve(_floor, _floor_too_old),
    Sieve(_toolkit, _no_toolkit),
)
ALL = (
    Sieve(_required, _not_required),
    *OF_THE_MACHINE,
    Sieve(_libtorch, _no_libtorch),
    Sieve(_published, _not_published),
    Sieve(_python, _no_python),
)


def stopping(build: Build, question: Question, sieves: tuple[Sieve, ...] = ALL) -> Sieve | None:
    return next((each for each in sieves if each.reason(build, question)), None)


def winner(builds: list[Build], question: Question) -> Build | None:
    fitting = [each for each in builds if not stopping(each, question)]
    return max(fitting, key=question.rank, default=None)


def refusal(builds: list[Build], question: Question) -> Problem:
    """That of the sieve which stops the last of them: it is what binds."""
    left = sorted(builds, key=question.rank, reverse=True)
    for sieve in ALL:
        passed = [each for each in left if not sieve.reason(each, question)]
        if not passed:
            return sieve.refusal(left, question)
        left = passed
    raise AssertionError("a build passed every sieve")
