"""Whether a wheel or a toolkit can run on a machine. Each `require` raises with the evidence."""

from collections.abc import Sequence

from wslcuda.catalog import cuda
from wslcuda.catalog.torch import Build
from wslcuda.machine import nvidia_smi
from wslcuda.machine.model import Machine
from wslcuda.results import Gpu
from wslcuda.settings.request import Request
from wslcuda.target import Problem, compiler, numbers, repository, torch_checks

sm = torch_checks.sm


def require_host(request: Request, machine: Machine) -> None:
    system = machine.system
    if system.wsl == 1:
        raise Problem(
            "wsl1",
            "this distro runs on WSL1, which has no GPU access",
            [f"Its kernel is {system.kernel}."],
            "In Windows, run: wsl --list --verbose, then wsl --set-version DISTRO 2",
        )
    if system.os != "linux" or system.glibc is None:
        raise Problem("unsupported-system", f"torch has no CUDA build for {system}")
    if not system.apt and not request.no_system:
        hint = "Try: " + request.command(no_system=True)
        raise Problem(
            "unsupported-system", f"{system} has no apt to install a toolkit with", hint=hint
        )
    if not machine.gpus and not request.no_gpu_check:
        driver = "NVIDIA's driver in Windows (never inside WSL), then run wsl --shutdown"
        remedy = f"Install {driver}." if system.wsl else "Install NVIDIA's driver."
        raise Problem(
            "no-gpu",
            "no NVIDIA GPU was found",
            [nvidia_smi.why_no_gpu(machine.evidence["nvidia_smi"]), remedy],
            "To install without one, try: " + request.command(no_gpu_check=True),
        )
    for gpu in machine.gpus:
        if gpu.capability is None:
            hint = "Name it with --gpu, such as --gpu sm_86."
            raise Problem(
                "unknown-gpu", f"the compute capability of {gpu.name} is unknown", hint=hint
            )


def require_known(series: str) -> None:
    if series not in cuda.releases():
        known = [each for each in cuda.releases() if cuda.major(each) == cuda.major(series)]
        listed = ", ".join(known or cuda.releases())
        raise Problem("no-such-cuda", f"CUDA {series} is unknown", [f"Known: {listed}."])


def require_toolkit(series: str, request: Request, machine: Machine) -> None:
    """Everything about the series that is known without asking apt or an index."""
    gpu = unserved(cuda.releases()[series].targets, machine)
    if gpu:
        targets = cuda.releases()[series].targets
        code = "nvcc-too-old-for-gpu" if is_too_new(gpu, targets) else "gpu-too-old-for-cuda"
        evidence = (
            f"{describe(gpu)}; CUDA {series} compiles for {sm(targets[0])} to {sm(targets[-1])}."
        )
        raise Problem(code, f"CUDA {series} cannot drive this GPU", [evidence])
    require_driver(series, machine)
    if not request.no_system:
        compiler.require_usable_glibc(machine.evidence["system"], series)
        repository.name_for(machine.evidence["system"], series)


def require_driver(series: str, machine: Machine) -> None:
    if machine.driver and not driver_suffices(series, machine):
        side = "Windows driver" if machine.system.wsl else "driver"
        evidence = (
            f"The {side} is {machine.driver.version}; CUDA {series} needs "
            f"{_least_driver(series, machine)} or later."
        )
        raise Problem("driver-too-old", f"the driver is too old for CUDA {series}", [evidence])


def driver_suffices(series: str, machine: Machine) -> bool:
    return not machine.driver or numbers(machine.driver.version) >= numbers(
        _least_driver(series, machine)
    )


def within_ceiling(series: str, machine: Machine) -> bool:
    ceiling = machine.driver.cuda if machine.driver else None
    return not ceiling or numbers(series) <= numbers(ceiling)


def runnable(builds: Sequence[Build], series: str, machine: Machine) -> list[Build]:
    """Those of `builds` (best first) that can run here, or a Problem that says why none can."""
    fitting = [each for each in builds if not unserved(each.kernels, machine)]
    if not fitting:
        raise _no_kernels(builds[0], series, machine, is_only=len(builds) == 1)
    if not any(driver_suffices(each.cuda, machine) for each in fitting):
        require_driver(fitting[-1].cuda, machine)
    fitting = [each for each in fitting if driver_suffices(each.cuda, machine)]
    glibc = machine.system.glibc or ""
    recent_enough = [each for each in fitting if numbers(each.glibc) <= numbers(glibc)]
    if not recent_enough:
        evidence = f"It is {glibc}; torch {fitting[-1].torch} needs {fitting[-1].glibc}."
        raise Problem("glibc-too-old", "this distro's glibc is too old for torch", [evidence])
    return recent_enough


def unserved(targets: tuple[str, ...], machine: Machine) -> Gpu | None:
    return next(
        (gpu for gpu in machine.gpus if not cuda.best_target(targets, gpu.capability or "0.0")),
        None,
    )


def is_too_new(gpu: Gpu, targets: tuple[str, ...]) -> bool:
    return numbers(gpu.capability or "") > numbers(targets[0])


def describe(gpu: Gpu) -> str:
    return f"{gpu.name} is {sm(gpu.capability or '')}"


def _least_driver(series: str, machine: Machine) -> str:
    release = cuda.releases()[series]
    return release.windows_driver if machine.system.wsl else release.linux_driver


def _no_kernels(build: Build, series: str, machine: Machine, is_only: bool) -> Problem:
    gpu = unserved(build.kernels, machine) or machine.gpus[0]
    too_new = is_too_new(gpu, build.kernels)
    which = f"torch {build.torch}" + ("" if is_only else f", the last for {series},")
    where = "this GPU" if len(machine.gpus) == 1 else "all these GPUs"
    reach = f"up to {sm(build.kernels[-1])}" if too_new else f"from {sm(build.kernels[0])}"
    return Problem(
        "gpu-too-new-for-wheel" if too_new else "gpu-too-old-for-wheel",
        f"no CUDA {series} build of torch runs on {where}",
        [f"{describe(gpu)}; {which} has kernels {reach}."],
    )
