"""Warn of what a solution rests on, and say what would give a newer one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import msgspec

from wslcuda.catalog import cuda, gpus, torch
from wslcuda.catalog.torch import Build
from wslcuda.machine import cluster
from wslcuda.machine.model import Machine
from wslcuda.solve import advice, discovery, fit, reasons, remembered, search, solver, toolkits
from wslcuda.solve.queries import TorchQuery
from wslcuda.solve.search import TorchChoice
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import toolkit_state

_STALE_DAYS = 60
_UNCONFIRMED = {
    "existence": "That the index has torch {} is unconfirmed.",
    "files": "The files of torch {} are unconfirmed: they are assumed to match PyPI's.",
    "companions": "That torchvision and torchaudio match torch {} is unconfirmed.",
    "kernels": "The list of GPUs that torch {} has kernels for is unconfirmed.",
}


def list_warnings(solution: Solution, machine: Machine) -> list[str]:
    choice, query, inputs = solution.choice, solution.query, solution.inputs
    warnings = list(_warn_of_machine(solution, machine))
    if not (choice and query) or choice.is_kept:
        return warnings
    warnings += [*_warn_of_build(choice, query), *_warn_of_age(choice, query)]
    if solution.request.verb == "pick":
        warnings += _warn_of_cudnn(choice.build, machine)
    is_series_asked = inputs.cuda or remembered.find_series(solution.request, inputs, machine)
    if choice.build.cuda and not is_series_asked and not inputs.wheel_files:
        warnings += _warn_of_newer_builds(solution, choice, machine)
    return [*warnings, *_warn_of_held_upgrade(solution, machine)]


def describe_other_series(version: str, built_for: str | None, series: str | None) -> str:
    """Return the warning for a torch that was built for another minor than the toolkit's."""
    return (
        f"torch {version} is built for CUDA {built_for}, not {series}; the two share a major "
        "version."
    )


def _warn_of_held_upgrade(solution: Solution, machine: Machine) -> Iterator[str]:
    """Say what keeps an --upgrade or a --torch latest from a later torch."""
    request, asked, stack = solution.request, solution.constraints.torch, solution.stack
    before = machine.get_venv_state(stack.venv or "").get("packages", {}).get("torch")
    if not (request.upgrade and before and (version := stack.packages.get("torch"))):
        return
    head = f"torch {'stays' if version == before else 'stops'} at {version}"
    if line := reasons.find_ceiling(solution.inputs.declared.lines):
        yield f"{head}, because of {line}."
        return
    if asked and len(_parse_release(asked)) > 1:
        if version == before:
            yield (
                f"{head}, because {asked} is what was asked for, now or in an earlier run. "
                "--torch latest drops that."
            )
        return
    in_new_venv = replace(solution.constraints, venv=None).pin("cuda", None, "the solver")
    newest = _find_newest(solver.build_open_query(request, in_new_venv, machine, None))
    later = [
        rival
        for rival in reasons.list_passed_over(solution)
        if _parse_release(rival.torch)[:3] > _parse_release(version)[:3]
    ]
    own = [rival for rival in later if rival.code != "other-cuda"]
    if own and solution.constraints.allowed_builds and stack.as_of:
        yield f"{head}, because packages are taken as of {stack.as_of}. --as-of none drops that."
    elif (
        newest
        and newest.series != stack.cuda
        and newest.build.release > _parse_release(version)[:3]
    ):
        command = request.format_command(cuda=newest.series)
        yield (
            f"{head}, the last that can be had for CUDA {stack.cuda}, which this environment has. "
            f"For torch {newest.build.torch}, try: {command}"
        )
    elif own:  # The nearest one tells more than the newest, against which everything speaks.
        nearest = min(own, key=lambda rival: _parse_release(rival.torch))
        yield f"{head}. The next, {nearest.torch}, is not taken: {nearest.reason}."
    elif version == before:
        yield f"{head}, because no later one is known to fit."


def _parse_release(version: str) -> tuple[int, ...]:
    return parse_version(torch.strip_variant(version))


def _warn_of_machine(solution: Solution, machine: Machine) -> Iterator[str]:
    request, constraints, series = solution.request, solution.constraints, solution.stack.cuda
    for python in machine.facts["pythons"]:
        if python.get("is_emulated") and python["origin"] == "default":
            yield f"{python['path']} is an Intel Python, which has no MPS, so it is not used."
    if not series:
        return
    lacks_toolkit = machine.system.os == "linux" and not solution.stack.cuda_home
    if (
        request.verb == "up"
        and constraints.no_system
        and lacks_toolkit
        and not constraints.on_demand
    ):
        yield (
            f"There is no toolkit in {toolkit_state.get_home(series)}: torch runs, but CUDA "
            "extensions will not compile. --rootless adds one, without sudo."
        )
    served = machine.served_devices
    if request.verb == "up" and 0 < len(served) < len(machine.found_gpus):
        yield (
            "This stack is not for every GPU here. Run it with CUDA_DEVICE_ORDER=PCI_BUS_ID "
            f"CUDA_VISIBLE_DEVICES={','.join(map(str, served))}."
        )
    if not machine.gpus and (request.verb == "pick" or not request.cuda):
        yield "No GPU is known, so the kernels were not checked. Name a GPU with --gpu."
    if cluster.is_driver_guessed(request, machine) and not solution.inputs.cuda:
        minimum = fit.get_minimum_driver(series, machine)
        yield (
            f"The GPUs' driver is unknown. CUDA {series} needs {minimum} or later; "
            "--driver VERSION chooses for the one that nvidia-smi shows there."
        )
    yield from cluster.list_warnings(request, solution.stack, machine)
    is_pick = request.verb == "pick"
    if is_pick and (risk := toolkits.find_install_risk(series, request, constraints, machine)):
        yield f"torch runs, but a toolkit to compile extensions with is unlikely here: {risk}."
    if request.driver:
        yield from _warn_of_described_driver(parse_version(request.driver)[0], machine)


def _warn_of_described_driver(branch: int, machine: Machine) -> Iterator[str]:
    for gpu in fit.list_distinct_gpus(machine):
        first = cuda.find_first_branch(gpu.capability or "")
        last = gpus.find_last_branch(gpu.capability or "")
        if branch < first:
            yield f"{fit.describe_gpu(gpu)}, which no driver before branch {first} supports."
        # A branch's Windows releases count on from it: 474 is of branch 470.
        if last and branch >= last + 5:
            yield f"{fit.describe_gpu(gpu)}, which no driver after branch {last} supports."


def _warn_of_build(choice: TorchChoice, query: TorchQuery) -> Iterator[str]:
    build, series, needs_python = choice.build, choice.series, query.request.needs_python
    if build.cuda != series:
        yield describe_other_series(build.torch, build.cuda, series)
    if needs_python:
        for name in query.constraints.packages or ("torchvision", "torchaudio"):
            if name not in choice.packages:
                yield (
                    f"{name} is left out: there is none for torch {build.torch} on "
                    f"Python {choice.python}."
                )
    facts = [fact for fact in build.unconfirmed if fact in _UNCONFIRMED]
    if not needs_python:
        facts = [fact for fact in facts if fact == "kernels"]
    elif "existence" in facts:
        facts = [fact for fact in facts if fact != "files"]
    yield from (_UNCONFIRMED[fact].format(build.name) for fact in facts)
    excludes_one_patch = (0, 28) <= parse_version(build.torchvision or "")[:2] <= (0, 29)
    if excludes_one_patch and choice.python == "3.14" and needs_python:
        yield f"torchvision {build.torchvision} installs on any Python 3.14 but 3.14.1."
    if series and not fit.is_within_driver_cuda(series, query.machine):
        yield (
            f"CUDA {series} is newer than the driver's own: compiled kernels run, but PTX "
            "needs a newer driver."
        )


def _warn_of_cudnn(build: Build, machine: Machine) -> Iterator[str]:
    """Warn of the libraries that cuDNN 8.5 and 8.7 open by names which pip does not provide."""
    if machine.system.os != "linux":
        return
    if build.cuda == "11.7" and machine.system.wsl:
        yield (
            "Under WSL, this torch's cuDNN finds no libcuda.so, and aborts at the first "
            "convolution. wslcuda up links it; after an install by hand, run wslcuda doctor."
        )
    if build.cuda == "11.8" and build.release < (2, 4) and not machine.toolkits:
        yield (
            "Without a toolkit, this torch's cuDNN may find no libnvrtc.so, and abort at the first "
            "convolution. wslcuda up links it; after an install by hand, run wslcuda doctor."
        )


def _warn_of_age(choice: TorchChoice, query: TorchQuery) -> Iterator[str]:
    build = choice.build
    if torch.is_nightly(build.torch):
        if not query.constraints.nightly and not query.version:
            yield f"No release fits, so this is the nightly {build.torch}."
        built = discovery.parse_nightly_date(build.torch)
        if built and not query.version and (date.today() - built).days > _STALE_DAYS:
            yield f"This nightly is from {built}; the index has no later one that fits."
        return
    known = (*torch.load_builds(query.platform), *choice.seen)
    newer = [other for other in known if other.release > build.release and other.cuda]
    if not (newer and build.cuda):
        return
    for gpu in fit.list_distinct_gpus(query.machine):
        if not any(cuda.find_best_target(other.kernels, gpu.capability or "") for other in newer):
            yield (
                f"{torch.strip_variant(build.torch)} is the last torch for this GPU ({gpu.name}): "
                f"no later release has kernels for {fit.format_sm(gpu.capability or '')}."
            )


def _warn_of_newer_builds(
    solution: Solution, choice: TorchChoice, machine: Machine
) -> Iterator[str]:
    is_held_back = solution.reuses_toolkit or not all(
        fit.is_driver_enough(series, machine) for series in cuda.load_releases()
    )
    if torch.is_nightly(choice.build.torch) or not is_held_back:
        return
    in_new_venv = replace(solution.constraints, venv=None)
    query = solver.build_open_query(solution.request, in_new_venv, machine, None)
    newest = _find_newest(query)
    if solution.reuses_toolkit and newest and newest.build.release > choice.build.release:
        yield (
            f"CUDA {choice.series} is here already, so it stays. With --cuda {newest.series}, "
            f"torch {newest.build.torch} would fit."
        )
    best_release = max(choice.build.release, (newest or choice).build.release)
    unlocked = _find_newest(replace(query, machine=msgspec.structs.replace(machine, driver=None)))
    if (
        unlocked
        and unlocked.series
        and unlocked.build.release > best_release
        and not fit.is_driver_enough(unlocked.series, machine)
    ):
        minimum = fit.get_minimum_driver(unlocked.series, machine)
        yield (
            f"Updating the {fit.name_driver(machine)} to {minimum} or later would unlock "
            f"torch {unlocked.build.torch}."
        )


def _find_newest(query: TorchQuery) -> TorchChoice | None:
    try:
        return search.choose(query)
    except Problem:
        return None


def add_warnings(solution: Solution, machine: Machine) -> Solution:
    """Add every warning to a solution that `solver` has returned."""
    warnings = remembered.check_named_venv(solution.request, solution.inputs, machine)
    warnings += list_warnings(solution, machine)
    return add_common_warnings(replace(solution, warnings=warnings), machine)


def add_common_warnings(solution: Solution, machine: Machine) -> Solution:
    limits = advice.warn_of_limits(solution, machine)
    return replace(solution, warnings=[*solution.inputs.warnings, *solution.warnings, *limits])
