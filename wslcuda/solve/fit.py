"""What a machine can run, in words that every part of the solver shares."""

from wslcuda.catalog import cuda, gpus, torch
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.results import Gpu
from wslcuda.settings import values
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.base import shell
from wslcuda.target.base.system import parse_version
from wslcuda.target.checks import torch_checks
from wslcuda.target.nvidia import driver_state

format_sm = torch_checks.format_sm


def require_host(request: Request, machine: Machine) -> None:
    system = machine.system
    is_musl = system.os == "linux" and system.glibc is None and not system.is_described
    if system.platform not in torch.PLATFORMS or is_musl:
        raise Problem("unsupported-system", f"wslcuda knows no torch for {system} on {system.arch}")
    if request.cpu:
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
    if request.verb == "up" and not system.apt and not request.no_system:
        hint = "Try: " + request.format_command(no_system=True)
        raise Problem(
            "unsupported-system", f"{system} has no apt to install a toolkit with", hint=hint
        )
    _require_gpus(request, machine)


def _require_gpus(request: Request, machine: Machine) -> None:
    if request.verb == "up":
        may_lack = request.no_gpu_check
        hint = "To install without one, try: " + request.format_command(no_gpu_check=True)
    else:
        named = request.cuda or request.driver or values.find_torch_series(request.torch)
        may_lack = bool(named) or machine.system.is_described
        hint = "Name one with --gpu, or for a CPU build try: " + request.format_command(cpu=True)
    if not machine.gpus and not may_lack:
        raise _build_no_gpu_error(request, machine, hint)
    require_capabilities(machine.gpus)


def _build_no_gpu_error(request: Request, machine: Machine, hint: str) -> Problem:
    evidence = [nvidia_smi.explain_missing_gpu(machine.evidence["nvidia_smi"])]
    if (machine.evidence["nvidia_smi"] or {}).get("status") == shell.TIMED_OUT:
        restart = (
            "In Windows, run: wsl --shutdown" if machine.system.wsl else "See dmesg, or reboot."
        )
        return Problem("no-gpu", "nvidia-smi hangs, so the GPUs are unknown", evidence, restart)
    if machine.system.wsl:
        evidence.append(
            "Install NVIDIA's driver in Windows (never inside WSL), then run wsl --shutdown."
        )
    elif driver_state.is_reboot_due(machine.evidence):
        return Problem("reboot-due", "the installed driver is not running yet", evidence, "Reboot.")
    elif machine.pci_gpus and not machine.system.container:
        evidence.append(f"There is {machine.pci_gpus[0].name}, but no driver runs it.")
        hint = (
            "Try: " + request.format_command(install_driver="auto")
            if request.verb == "up"
            else hint
        )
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
    """A bare branch, such as --driver 525, stands for its last release."""
    have = parse_version(machine.driver.version) if machine.driver else ()
    return have >= parse_version(get_minimum_driver(series, machine))[: len(have)]


def name_driver(machine: Machine) -> str:
    return "Windows driver" if machine.system.wsl else "driver"


def build_driver_error(series: str, machine: Machine) -> Problem:
    have = machine.driver.version if machine.driver else "missing"
    evidence = (
        f"The {name_driver(machine)} is {have}; CUDA {series} needs "
        f"{get_minimum_driver(series, machine)} or later."
    )
    return Problem("driver-too-old", f"the driver is too old for CUDA {series}", [evidence])


def is_platform_new_enough(floor: str | None, machine: Machine) -> bool:
    have = machine.system.platform_version
    return not (have and floor) or parse_version(have + ".0") >= parse_version(floor)


def is_within_driver_cuda(series: str, machine: Machine) -> bool:
    ceiling = machine.driver.cuda if machine.driver else None
    return not ceiling or parse_version(series) <= parse_version(ceiling)


def find_unsupported_gpu(targets: tuple[str, ...], machine: Machine) -> Gpu | None:
    return next(
        (
            gpu
            for gpu in machine.gpus
            if not cuda.find_best_target(targets, gpu.capability or "0.0")
        ),
        None,
    )


def is_too_new(gpu: Gpu, targets: tuple[str, ...]) -> bool:
    return parse_version(gpu.capability or "") > parse_version(targets[0])


def describe_gpu(gpu: Gpu) -> str:
    name = format_sm(gpu.capability or "")
    return f"The GPU is {name}" if gpu.name.lower() == name else f"{gpu.name} is {name}"


def list_distinct_gpus(machine: Machine) -> list[Gpu]:
    """One of each compute capability."""
    return list({gpu.capability: gpu for gpu in machine.gpus}.values())
