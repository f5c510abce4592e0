"""Tell what a machine can run, in words that every part of the solver shares."""

from wslcuda.catalog import cuda, gpus, torch
from wslcuda.machine import cluster, nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.results import Gpu
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base import shell
from wslcuda.target.base.problem import Code
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks import torch_checks
from wslcuda.target.nvidia import driver_state

format_sm = torch_checks.format_sm


def require_host(request: Request, constraints: Constraints, machine: Machine) -> None:
    """Refuse a machine on which no stack at all can be had."""
    system = machine.system
    is_musl = system.os == "linux" and system.glibc is None and not system.is_described
    if system.platform not in torch.PLATFORMS or is_musl:
        raise Problem("unsupported-system", f"wslcuda knows no torch for {system} on {system.arch}")
    if constraints.cpu:
        return
    if system.os == "macos":
        raise Problem("no-such-cuda-build", "there is no CUDA for macOS")
    if system.wsl == 1:
        raise Problem(
            "wsl1",
            "this distro runs on WSL1, which has no GPU access",
            [f"Its kernel is {system.kernel}."],
            "In Windows, run: wsl --list --verbose, then wsl --set-version DISTRO 2",
        )
    if request.verb == "up" and not system.apt and not constraints.no_system:
        fits_in_home = parse_version(constraints.cuda or "11") >= (11,)
        changes = {"rootless" if fits_in_home else "no_system": True}
        hint = "Try: " + constraints.format_command(request, **changes)
        raise Problem(
            "unsupported-system", f"{system} has no apt to install a toolkit with", hint=hint
        )
    if not machine.gpus and _needs_gpu(request, constraints, machine):
        raise _build_no_gpu_error(request, constraints, machine)
    require_capabilities(machine.gpus)


def _needs_gpu(request: Request, constraints: Constraints, machine: Machine) -> bool:
    if request.verb == "up":
        return not request.no_gpu_check
    named = constraints.cuda or request.driver or values.find_torch_series(constraints.torch)
    return not (named or machine.system.is_described)


def _build_no_gpu_error(request: Request, constraints: Constraints, machine: Machine) -> Problem:
    if request.verb == "up":
        hint = "To install for a card elsewhere, name it, as in: "
        hint += constraints.format_command(request, gpu=("A100",))
    else:
        hint = "Name a GPU with --gpu, or for a CPU build try: "
        hint += constraints.format_command(request, cpu=True)
    output = machine.facts["nvidia_smi"]
    evidence = [nvidia_smi.explain_missing_gpu(output)]
    if output and output.get("status") == shell.TIMED_OUT:
        hint = "In Windows, run: wsl --shutdown" if machine.system.wsl else "See dmesg, or reboot."
        return Problem("no-gpu", "nvidia-smi hangs, so the GPUs are unknown", evidence, hint)
    if unknown := [card.name for card in cluster.list_cards(machine)]:
        evidence.append(f"Slurm lists {', '.join(unknown)}, which wslcuda does not know.")
    elif machine.system.wsl:
        evidence.append(
            "Install NVIDIA's driver in Windows (never inside WSL), then run wsl --shutdown."
        )
    elif driver_state.is_reboot_due(machine.facts):
        return Problem("reboot-due", "the installed driver is not running yet", evidence, "Reboot.")
    elif machine.pci_gpus and not machine.system.container:
        evidence.append(f"There is {machine.pci_gpus[0].name}, but no driver runs it.")
        if request.verb == "up":
            hint = "Try: " + constraints.format_command(request, install_driver="auto")
    return Problem("no-gpu", "no NVIDIA GPU was found", evidence, hint)


def require_capabilities(cards: list[Gpu]) -> None:
    for gpu in cards:
        if gpu.capability is None:
            hint = "Name it with --gpu, such as --gpu sm_86."
            raise Problem(
                "unknown-gpu", f"the compute capability of {gpu.name} is unknown", hint=hint
            )
        if gpu.capability in gpus.JETSON:
            raise Problem(
                "unsupported-system",
                "PyTorch's own wheels do not run on a Jetson",
                [f"{describe_gpu(gpu)}."],
                "Use the wheels that NVIDIA builds for its JetPack.",
            )


def get_minimum_driver(series: str, machine: Machine) -> str:
    release = cuda.load_releases()[series]
    return release.windows_driver if machine.system.has_windows_driver else release.linux_driver


def is_driver_enough(series: str, machine: Machine) -> bool:
    """Tell whether the driver runs `series`. A bare branch, such as 525, means its last release."""
    version = parse_version(machine.driver.version) if machine.driver else ()
    return version >= parse_version(get_minimum_driver(series, machine))[: len(version)]


def name_driver(machine: Machine) -> str:
    return "Windows driver" if machine.system.wsl else "driver"


def build_driver_error(series: str, machine: Machine) -> Problem:
    version = machine.driver.version if machine.driver else "missing"
    evidence = (
        f"The {name_driver(machine)} is {version}; CUDA {series} needs "
        f"{get_minimum_driver(series, machine)} or later."
    )
    return Problem("driver-too-old", f"the driver is too old for CUDA {series}", [evidence])


def name_platform(machine: Machine) -> str:
    """Name the thing whose version a wheel's platform tag limits."""
    return "macOS" if machine.system.os == "macos" else "glibc"


def name_platform_error(machine: Machine) -> Code:
    return "macos-too-old" if machine.system.os == "macos" else "glibc-too-old"


def is_platform_new_enough(minimum: str | None, machine: Machine) -> bool:
    version = machine.system.platform_version
    return not (version and minimum) or parse_version(version + ".0") >= parse_version(minimum)


def is_within_driver_cuda(series: str, machine: Machine) -> bool:
    """Tell whether the driver supports `series` in full, PTX included."""
    newest = machine.driver.cuda if machine.driver else None
    return not newest or parse_version(series) <= parse_version(newest)


def find_unsupported_gpu(targets: tuple[str, ...], machine: Machine) -> Gpu | None:
    """Return the first GPU that runs the code of none of these compute capabilities."""
    for gpu in machine.gpus:
        if not cuda.find_best_target(targets, gpu.capability or "0.0"):
            return gpu
    return None


def is_too_new(gpu: Gpu, targets: tuple[str, ...]) -> bool:
    return parse_version(gpu.capability or "") > parse_version(targets[0])


def describe_gpu(gpu: Gpu) -> str:
    name = format_sm(gpu.capability or "")
    return f"The GPU is {name}" if gpu.name.lower() == name else f"{gpu.name} is {name}"


def list_distinct_gpus(machine: Machine) -> list[Gpu]:
    """List one GPU of each compute capability."""
    return list({gpu.capability: gpu for gpu in machine.gpus}.values())
