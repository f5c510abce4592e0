"""Tell whether a CUDA toolkit suits a machine, as far as that is known without asking apt."""

from wslcuda.catalog import cuda, distros
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import fit
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import compiler, repository


def require_known(series: str) -> None:
    releases = cuda.load_releases()
    if series not in releases:
        same_major = [other for other in releases if cuda.is_same_major(other, series)]
        listed = ", ".join(same_major or releases)
        raise Problem("no-such-cuda", f"CUDA {series} is unknown", [f"Known: {listed}."])


def list_admitted(asked: str | None) -> list[str]:
    """List the series that --cuda leaves open, oldest first."""
    admitted = [series for series in cuda.load_releases() if cuda.is_admitted(asked, series)]
    if not admitted:
        require_known(asked or "")
    return admitted


def require(series: str, request: Request, constraints: Constraints, machine: Machine) -> None:
    if problem := find_error(series, request, constraints, machine):
        raise problem


def find_error(
    series: str, request: Request, constraints: Constraints, machine: Machine
) -> Problem | None:
    """Return what rules this series out, if anything does."""
    targets = cuda.load_releases()[series].targets
    if gpu := fit.find_unsupported_gpu(targets, machine):
        code = "nvcc-too-old-for-gpu" if fit.is_too_new(gpu, targets) else "gpu-too-old-for-cuda"
        reach = f"{fit.format_sm(targets[0])} to {fit.format_sm(targets[-1])}"
        evidence = f"{fit.describe_gpu(gpu)}; CUDA {series} compiles for {reach}."
        return Problem(code, f"CUDA {series} cannot drive this GPU", [evidence])
    if not fit.is_driver_enough(series, machine):
        return fit.build_driver_error(series, machine)
    # A wheel runs without a toolkit, so `pick` only warns of one that cannot be installed.
    is_needed = request.verb == "up" or constraints.torch == "none"
    if is_needed and _uses_apt(constraints, machine):
        return _find_install_error(series, machine)
    return None


def find_install_risk(
    series: str, request: Request, constraints: Constraints, machine: Machine
) -> str | None:
    """Say why the toolkit's install is likely to be refused. Only the host's apt is sure."""
    if not _uses_apt(constraints, machine):
        return None
    if problem := _find_install_error(series, machine):
        return problem.message
    system = machine.evidence["system"]
    distro = distros.load_distros().get(f"{system['distro']}:{system['distro_version']}")
    if (
        distro
        and not set(distro.gccs) & set(compiler.list_accepted(series))
        and not compiler.choose(series, machine.evidence["dpkg"]["installed"])
    ):
        return f"{system['distro_name']} has no gcc that CUDA {series}'s nvcc accepts"
    if repository.is_newer_than(repository.choose_name(system, series), system):
        return f"NVIDIA builds CUDA {series} only for newer distros"
    is_key_ours = request.cuda_key is None and not machine.has_nvcc(series)
    if system["apt_rejects_sha1"] and is_key_ours and not repository.has_modern_key(system, series):
        return f"this apt rejects the key of the repository that has CUDA {series}"
    return None


def list_installed(machine: Machine) -> list[str]:
    """List the series that are here and undamaged: the default, then the newest."""
    best_first = sorted(
        machine.toolkits,
        key=lambda toolkit: (toolkit.default, parse_version(toolkit.version)),
        reverse=True,
    )
    return [
        toolkit.version
        for toolkit in best_first
        if not toolkit.damaged and toolkit.version in cuda.load_releases()
    ]


def measure_distance(one: str, other: str) -> int:
    (major, minor), (other_major, other_minor) = parse_version(one), parse_version(other)
    return abs(10 * (major - other_major) + minor - other_minor)


def _uses_apt(constraints: Constraints, machine: Machine) -> bool:
    return machine.system.apt and not constraints.no_system


def _find_install_error(series: str, machine: Machine) -> Problem | None:
    try:
        compiler.require_usable_glibc(machine.evidence["system"], series)
        repository.choose_name(machine.evidence["system"], series)
    except Problem as problem:
        return problem
    return None
