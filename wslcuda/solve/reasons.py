"""Why a solution is what it is, and why each newer build was passed over."""

from collections.abc import Iterator
from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.results import PassedOver
from wslcuda.solve import filters, fit, pythons, search, toolkits
from wslcuda.solve.queries import Query
from wslcuda.solve.search import Choice
from wslcuda.solve.solver import Solution
from wslcuda.target.base.system import parse_version


def list_reasons(solution: Solution) -> list[str]:
    choice, question = solution.choice, solution.question
    if not (choice and question):
        return [f"Nothing that is known of this machine rules out CUDA {solution.stack.cuda}."]
    kind = "nightly" if torch.is_nightly(choice.build.torch) else "release"
    scope = " for the CPU" if question.request.cpu else ""
    if question.series:
        scope = f" with CUDA {question.series}" + ", which is installed" * solution.reuses_toolkit
    is_narrowed = question.wanted and torch.strip_variant(question.wanted) == torch.strip_variant(
        choice.build.torch
    )
    first = (
        f"torch {choice.build.name} is the best build of the version asked for that fits{scope}."
        if is_narrowed
        else f"torch {choice.build.name} is the newest {kind} that fits{scope}."
    )
    return [first, *_explain_gpus(choice.build, question), *_explain_system(choice, question)]


def _explain_gpus(build: Build, question: Query) -> Iterator[str]:
    machine = question.machine
    if not build.cuda:
        if machine.system.os == "macos":
            yield "macOS has no CUDA; this is its only build."
        return
    for gpu in fit.list_distinct_gpus(machine):
        kernel = cuda.find_best_target(build.kernels, gpu.capability or "") or ""
        yield f"{fit.describe_gpu(gpu)}, which runs its {fit.format_sm(kernel)} kernels."
    have = f"this is {machine.driver.version}" if machine.driver else "no driver is known"
    least = fit.get_minimum_driver(build.cuda, machine)
    yield f"CUDA {build.cuda} needs {fit.name_driver(machine)} {least} or later; {have}."


def _explain_system(choice: Choice, question: Query) -> Iterator[str]:
    build, system = choice.build, question.machine.system
    if question.request.format != "libtorch":
        if question.python:
            why = "was asked for"
        elif choice.python == question.machine.default_python:
            why = "is the machine's own"
        else:
            why = "is taken, unless --python names another"
        yield f"It has wheels for Python {pythons.format_span(build.pythons)}; {choice.python} {why}."
    if build.floor:
        name = "macOS" if system.os == "macos" else "glibc"
        doubt = " (unconfirmed)" * ("floor" in build.unconfirmed)
        have = f"; this is {system.platform_version}" if system.platform_version else ""
        yield f"It needs {name} {build.floor} or later{doubt}{have}."


def list_passed_over(solution: Solution) -> list[PassedOver]:
    choice, question = solution.choice, solution.question
    if not (choice and question):
        return []
    unbound = replace(question, series=None)
    rivals = (
        []
        if torch.is_nightly(choice.build.torch)
        else search.list_catalog_builds(unbound, unbound.list_variants(None))
    )
    by_name = {(each.torch, each.variant): each for each in (*rivals, *choice.seen)}
    by_name.pop((choice.build.torch, choice.build.variant), None)
    newer = [each for each in by_name.values() if each.release >= choice.build.release]
    newer.sort(key=lambda each: (each.release, parse_version(each.variant)), reverse=True)
    return [
        PassedOver(each.torch, each.variant, *_explain_rejection(each, solution, question, unbound))
        for each in newer
    ]


def _explain_rejection(
    build: Build, solution: Solution, question: Query, unbound: Query
) -> tuple[str, str]:
    is_in_scope = build.variant in question.list_variants(question.series)
    if not is_in_scope and not solution.reuses_toolkit:
        return "other-cuda", f"not for CUDA {question.series}"
    asked = question if is_in_scope else unbound
    sieve = filters.find_rejecting(build, asked)
    if sieve:
        return sieve.refusal([build], asked).code, sieve.reason(build, asked) or ""
    if not is_in_scope:
        return "other-cuda", f"not for CUDA {question.series}, which is installed"
    assert solution.choice is not None
    return "preference", _explain_preference(build, solution.choice.build, question)


def _explain_preference(build: Build, chosen: Build, question: Query) -> str:
    """In the order of `Question.rank`."""
    series, own = question.choose_toolkit(build), question.machine.default_python
    reasons = (
        f"not built for CUDA {question.series} itself",
        series and toolkits.find_install_risk(series, question.request, question.machine),
        f"no wheel for the machine's own Python, {own}",
        "no torchaudio goes with it",
        None,
        "newer than the driver's own CUDA",
        "not known to exist",
        "no torchaudio goes with it",
    )
    ranks = zip(reasons, question.rank(build), question.rank(chosen), strict=False)
    reason = next((reason for reason, its, best in ranks if its != best), None)
    return reason or "fits too"
