"""What a user should know of a solution: what it rests on, and what would give a newer one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import msgspec

from wslcuda.catalog import cuda, gpus, torch
from wslcuda.catalog.torch import Build
from wslcuda.machine.model import Machine
from wslcuda.solve import discovery, fit, reasons, search, solver, toolkits
from wslcuda.solve.queries import Query
from wslcuda.solve.search import Choice
from wslcuda.solve.solver import Solution
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import toolkit_state

_STALE_DAYS = 60
_UNCONFIRMED = {
    "existence": "That the index has torch {} is unconfirmed.",
    "files": "The Pythons and companions of torch {} are unconfirmed: they are taken from PyPI's.",
    "companions": "That the companions match torch {} is unconfirmed: no metadata could be read.",
    "kernels": "The list of GPUs that torch {} has kernels for is unconfirmed.",
}


def list_warnings(solution: Solution, machine: Machine, is_series_asked: bool) -> list[str]:
    choice, question = solution.choice, solution.question
    found = list(_warn_of_machine(solution, machine))
    if choice and question and not choice.is_kept:
        found += [*_warn_of_build(choice, question), *_warn_of_age(choice, question)]
        if solution.request.verb == "pick":
            found += _warn_of_cudnn(choice.build, machine)
        if choice.build.cuda and not is_series_asked and not solution.request.steering.files:
            found += _warn_of_newer_builds(solution, choice)
        found += _warn_of_futile_upgrade(solution, machine)
    return found


def _warn_of_futile_upgrade(solution: Solution, machine: Machine) -> Iterator[str]:
    """Say what holds torch back, where --upgrade leaves it as it is."""
    request, stack = solution.request, solution.stack
    version = machine.get_venv_state(stack.venv or "").get("packages", {}).get("torch")
    if not request.upgrade or not version or version != stack.packages.get("torch"):
        return
    if request.torch and len(parse_version(torch.strip_variant(request.torch))) > 1:
        yield (
            f"torch stays at {version}, because {request.torch} is what was asked for, now or in "
            "an earlier run. --torch latest drops that."
        )
        return
    own = parse_version(torch.strip_variant(version))[:3]
    newer = [
        it
        for it in reasons.list_passed_over(solution)
        if parse_version(torch.strip_variant(it.torch))[:3] > own
    ]
    if not newer:
        yield f"torch stays at {version}, because no later one is known."
        return
    # The nearest one tells more than the newest, against which everything speaks.
    nearest = min(
        newer,
        key=lambda it: (it.code == "other-cuda", parse_version(torch.strip_variant(it.torch))),
    )
    if nearest.code == "other-cuda":
        yield (
            f"torch stays at {version}, the last for CUDA {stack.cuda}. A later one needs another "
            f"--cuda; wslcuda pick --why shows which."
        )
    else:
        yield f"torch stays at {version}. Against {nearest.torch} stands: {nearest.reason}."


def _warn_of_machine(solution: Solution, machine: Machine) -> Iterator[str]:
    request, series = solution.request, solution.stack.cuda
    for each in machine.evidence["pythons"]:
        if each.get("is_emulated") and each["origin"] == "default":
            yield f"{each['path']} is an Intel Python, which has no MPS, so it is not used."
    if not series:
        return
    lacks_toolkit = machine.system.os == "linux" and not machine.has_nvcc(series)
    if request.verb == "up" and request.no_system and lacks_toolkit:
        yield (
            f"There is no toolkit in {toolkit_state.get_home(series)}: torch runs, but CUDA "
            "extensions will not compile."
        )
    served = machine.served_devices
    if request.verb == "up" and 0 < len(served) < len(machine.found_gpus):
        yield (
            "This stack is not for every GPU here. Run it with CUDA_DEVICE_ORDER=PCI_BUS_ID "
            f"CUDA_VISIBLE_DEVICES={','.join(map(str, served))}."
        )
    if request.verb == "pick":
        if not machine.gpus:
            yield "No GPU is known, so the kernels were not checked. Name one with --gpu."
        if doubt := toolkits.find_install_risk(series, request, machine):
            yield f"torch runs, but a toolkit to compile extensions with is unlikely here: {doubt}."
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


def _warn_of_build(choice: Choice, question: Query) -> Iterator[str]:
    build, series = choice.build, choice.series
    if build.cuda != series:
        yield (
            f"torch {build.torch} is built for CUDA {build.cuda}, not {series}; the two share a "
            "major version."
        )
    if question.request.needs_python:
        for name in question.request.packages or ("torchvision", "torchaudio"):
            if name not in choice.packages:
                yield (
                    f"{name} is left out: there is none for torch {build.torch} on "
                    f"Python {choice.python}."
                )
    doubts = [each for each in build.unconfirmed if each in _UNCONFIRMED]
    if not question.request.needs_python:
        doubts = [each for each in doubts if each == "kernels"]
    elif "existence" in doubts:
        doubts = [each for each in doubts if each != "files"]
    yield from (_UNCONFIRMED[each].format(build.name) for each in doubts)
    is_picky = (0, 28) <= parse_version(build.torchvision or "")[:2] <= (0, 29)
    if is_picky and choice.python == "3.14" and question.request.needs_python:
        yield f"torchvision {build.torchvision} installs on any Python 3.14 but 3.14.1."
    if series and not fit.is_within_driver_cuda(series, question.machine):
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


def _warn_of_age(choice: Choice, question: Query) -> Iterator[str]:
    build, request = choice.build, question.request
    if torch.is_nightly(build.torch):
        if not request.nightly and not question.wanted:
            yield f"No release fits, so this is the nightly {build.torch}."
        built = discovery.parse_nightly_date(build.torch)
        if built and not question.wanted and (date.today() - built).days > _STALE_DAYS:
            yield f"This nightly is from {built}; the index has no later one that fits."
        return
    catalog = (*torch.load_builds(question.platform), *choice.seen)
    newer = [each for each in catalog if each.release > build.release and each.cuda]
    for gpu in fit.list_distinct_gpus(question.machine) if newer and build.cuda else []:
        if not any(cuda.find_best_target(each.kernels, gpu.capability or "") for each in newer):
            yield (
                f"{torch.strip_variant(build.torch)} is the last torch for this GPU ({gpu.name}): no "
                f"later release has kernels for {fit.format_sm(gpu.capability or '')}."
            )


def _warn_of_newer_builds(solution: Solution, choice: Choice) -> Iterator[str]:
    assert solution.question is not None
    request, machine = solution.request, solution.question.machine
    is_held_back = solution.reuses_toolkit or not all(
        fit.is_driver_enough(each, machine) for each in cuda.load_releases()
    )
    if torch.is_nightly(choice.build.torch) or not is_held_back:
        return
    question = solver.build_open_query(replace(request, venv=None), machine, None)
    here = _find_newest(question)
    if solution.reuses_toolkit and here and here.build.release > choice.build.release:
        yield (
            f"CUDA {choice.series} is here already, so it stays. With --cuda {here.series}, "
            f"torch {here.build.torch} would fit."
        )
    unbound = _find_newest(replace(question, machine=msgspec.structs.replace(machine, driver=None)))
    best: Build = max(choice.build, (here or choice).build, key=lambda each: each.release)
    if unbound and unbound.series and unbound.build.release > best.release:
        least = fit.get_minimum_driver(unbound.series, machine)
        if not fit.is_driver_enough(unbound.series, machine):
            yield (
                f"Updating the {fit.name_driver(machine)} to {least} or later would unlock "
                f"torch {unbound.build.torch}."
            )


def _find_newest(question: Query) -> Choice | None:
    try:
        return search.choose(question)
    except Problem:
        return None
