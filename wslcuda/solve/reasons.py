"""Explain why a solution is what it is, and why each newer build was passed over."""

from collections.abc import Iterator
from dataclasses import replace

from wslcuda.catalog import cuda, torch
from wslcuda.catalog.torch import Build
from wslcuda.inputs.declared import Line
from wslcuda.results import PassedOver
from wslcuda.solve import filters, fit, pythons, search, toolkits
from wslcuda.solve.queries import TorchQuery
from wslcuda.solve.search import TorchChoice
from wslcuda.solve.solver import Solution
from wslcuda.target.base.system import parse_version


def list_reasons(solution: Solution) -> list[str]:
    choice, query = solution.choice, solution.query
    if not (choice and query):
        return [f"Nothing that is known of this machine rules out CUDA {solution.stack.cuda}."]
    build = choice.build
    scope = " for the CPU" if query.constraints.cpu else ""
    if query.series:
        scope = f" with CUDA {query.series}"
        if solution.reuses_toolkit:
            scope += ", which is installed"
    if torch.strip_variant(query.version or "") == torch.strip_variant(build.torch):
        kind = "best build of the version asked for"
    else:
        kind = "newest nightly" if torch.is_nightly(build.torch) else "newest release"
    if query.constraints.allowed_builds:
        scope += " and goes with the other packages"
    headline = f"torch {build.name} is the {kind} that fits{scope}."
    return [headline, *_explain_gpus(build, query), *_explain_system(choice, query)]


def summarize(solution: Solution) -> str | None:
    """Say in a line why a torch that is to be installed is this one."""
    if not (solution.choice and solution.query) or solution.choice.is_kept:
        return None
    stack, declared = solution.stack, solution.inputs.declared
    name = "torch " + torch.strip_variant(solution.choice.build.torch)
    if moved := next((pin for pin in stack.relaxed if pin.name == "torch"), None):
        return f"{name} is the nearest to torch{moved.wanted} that runs on this GPU."
    if line := find_ceiling([*declared.lines, *declared.constraints]):
        return f"{name} is the newest that fits this machine and {line}."
    if stack.as_of and not solution.request.torch:
        return f"{name} is the nearest to {stack.as_of} that fits this machine and the packages."
    return list_reasons(solution)[0]


def find_ceiling(lines: list[Line]) -> Line | None:
    """Return the first line that holds torch down."""
    own = [line for line in lines if line.name == "torch" and line.is_from_index]
    if not own:
        return None
    from wslcuda.inputs import specs  # It imports packaging, which is slow.

    return next(filter(specs.has_ceiling, own), None)


def _explain_gpus(build: Build, query: TorchQuery) -> Iterator[str]:
    machine = query.machine
    if not build.cuda:
        if machine.system.os == "macos":
            yield "macOS has no CUDA; this is its only build."
        return
    for gpu in fit.list_distinct_gpus(machine):
        kernel = cuda.find_best_target(build.kernels, gpu.capability or "") or ""
        yield f"{fit.describe_gpu(gpu)}, which runs its {fit.format_sm(kernel)} kernels."
    actual = f"this is {machine.driver.version}" if machine.driver else "no driver is known"
    minimum = fit.get_minimum_driver(build.cuda, machine)
    yield f"CUDA {build.cuda} needs {fit.name_driver(machine)} {minimum} or later; {actual}."


def _explain_system(choice: TorchChoice, query: TorchQuery) -> Iterator[str]:
    build, machine = choice.build, query.machine
    if query.request.format != "libtorch":
        if query.python and query.constraints.declared.lines and not query.request.python:
            why = "suits the other packages"
        elif query.python:
            why = "was asked for"
        elif choice.python == machine.default_python:
            why = "is the machine's own"
        else:
            why = "is taken, unless --python names another"
        span = pythons.format_span(build.pythons)
        yield f"It has wheels for Python {span}; {choice.python} {why}."
    if build.min_platform:
        text = f"It needs {fit.name_platform(machine)} {build.min_platform} or later"
        if "min_platform" in build.unconfirmed:
            text += " (unconfirmed)"
        if machine.system.platform_version:
            text += f"; this is {machine.system.platform_version}"
        yield text + "."


def list_passed_over(solution: Solution) -> list[PassedOver]:
    """List each build that is as new as the chosen one or newer, newest first."""
    choice, query = solution.choice, solution.query
    if not (choice and query):
        return []
    any_series = replace(query, series=None)
    known = choice.seen
    if not torch.is_nightly(choice.build.torch):
        known = search.list_catalog_builds(any_series, any_series.list_variants(None)) + known
    rivals = {(build.torch, build.variant): build for build in known}
    rivals.pop((choice.build.torch, choice.build.variant), None)
    newer = [build for build in rivals.values() if build.release >= choice.build.release]
    newer.sort(key=lambda build: (build.release, parse_version(build.variant)), reverse=True)
    return [
        PassedOver(
            build.torch, build.variant, *_explain_rejection(build, solution, query, any_series)
        )
        for build in newer
    ]


def _explain_rejection(
    build: Build, solution: Solution, query: TorchQuery, any_series: TorchQuery
) -> tuple[str, str]:
    """Return the code and the reason for which `build` was not chosen."""
    is_in_scope = build.variant in query.list_variants(query.series)
    if not is_in_scope and not solution.reuses_toolkit:
        return "other-cuda", f"not for CUDA {query.series}"
    scope = query if is_in_scope else any_series
    if rejecting := filters.find_rejecting(build, scope):
        return rejecting.build_error([build], scope).code, rejecting.check(build, scope) or ""
    if not is_in_scope:
        return "other-cuda", f"not for CUDA {query.series}, which is installed"
    assert solution.choice is not None
    return "preference", _explain_preference(build, solution.choice.build, query)


def _explain_preference(build: Build, chosen: Build, query: TorchQuery) -> str:
    series = query.choose_toolkit(build)
    # One for each part of `Query.rank`, in its order.
    reasons = (
        f"not built for CUDA {query.series} itself",
        "needs driver 580, and this machine's is unknown",
        toolkits.find_detour(series, query.request, query.constraints, query.machine)
        if series
        else None,
        f"no wheel for the machine's own Python, {query.machine.default_python}",
        "no torchaudio goes with it",
        None,
        "newer than the driver's own CUDA",
        "not known to exist",
        "no torchaudio goes with it",
    )
    ranks = zip(reasons, query.rank(build), query.rank(chosen), strict=False)
    reason = next((reason for reason, rank, best_rank in ranks if rank != best_rank), None)
    return reason or "fits too"
