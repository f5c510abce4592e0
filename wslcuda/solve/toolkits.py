"""Tell whether a CUDA toolkit suits a machine, as far as that is known without asking apt."""

from wslcuda.catalog import cuda, distros
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import fit
from wslcuda.solve.constraints import Constraints
from wslcuda.target import Problem
from wslcuda.target.base.problem import Code
from wslcuda.target.base.system import parse_version
from wslcuda.target.nvidia import compiler, repository, toolkit_state
from wslcuda.target.toolchain import sources, store

_KEY_REJECTED = "this apt rejects the key of the repository that has CUDA {}"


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
        code: Code = (
            "nvcc-too-old-for-gpu" if fit.is_too_new(gpu, targets) else "gpu-too-old-for-cuda"
        )
        reach = f"{fit.format_sm(targets[0])} to {fit.format_sm(targets[-1])}"
        evidence = f"{fit.describe_gpu(gpu)}; CUDA {series} compiles for {reach}."
        return Problem(code, f"CUDA {series} cannot drive this GPU", [evidence])
    if not fit.is_driver_enough(series, machine):
        return fit.build_driver_error(series, machine)
    # A wheel runs without a toolkit, so `pick` only warns of one that cannot be installed.
    is_needed = request.verb == "up" or constraints.torch == "none"
    if is_needed and _uses_apt(constraints, machine):
        return _find_install_error(series, machine)
    source = request.toolkit_from or sources.choose_source(series)
    if constraints.rootless and not sources.has_series(source, series):
        first = sources.FIRST_SERIES[source]
        evidence = f"{sources.TITLES[source]} has nvcc from CUDA {first} on."
        message = f"CUDA {series} cannot be installed into a home"
        return Problem("no-such-cuda-toolkit", message, [evidence])
    return None


def find_install_risk(
    series: str, request: Request, constraints: Constraints, machine: Machine
) -> str | None:
    """Say why the toolkit's install is likely to be refused. Only the host's apt is sure."""
    if not _uses_apt(constraints, machine):
        return None
    if problem := _find_install_error(series, machine):
        return problem.message
    system = machine.facts["system"]
    if goes_in_home(series, request, constraints, machine):
        return None
    if repository.is_newer_than(repository.choose_name(system, series), system):
        return f"NVIDIA builds CUDA {series} only for newer distros"
    if _is_key_rejected(series, request, machine):
        return _KEY_REJECTED.format(series)
    return None


def find_detour(
    series: str, request: Request, constraints: Constraints, machine: Machine
) -> str | None:
    """Say why apt alone cannot install the toolkit and its gcc. Other series are preferred."""
    if not _uses_apt(constraints, machine):
        return None
    # Where the distro's gcc is merely too old for torch, a newer torch is worth bringing one.
    if is_sure_to_lack_gcc(series, machine) and not _has_only_old_gccs(series, machine):
        return f"{machine.system.distro_name} has no gcc that CUDA {series}'s nvcc can use"
    if goes_in_home(series, request, constraints, machine):
        return _KEY_REJECTED.format(series)
    return find_install_risk(series, request, constraints, machine)


def is_sure_to_lack_gcc(series: str, machine: Machine) -> bool:
    """Tell whether it is known, without asking apt, that no gcc of the distro's can serve."""
    system, installed = machine.facts["system"], machine.facts["dpkg"]["installed"]
    distro = distros.load_distros().get(f"{system['distro']}:{system['distro_version']}")
    has_none = bool(distro and not set(distro.gccs) & set(compiler.list_accepted(series)))
    return compiler.clashes_with_glibc(series, system) or (
        has_none and not compiler.choose(series, installed)
    )


def _has_only_old_gccs(series: str, machine: Machine) -> bool:
    system = machine.facts["system"]
    distro = distros.load_distros().get(f"{system['distro']}:{system['distro_version']}")
    return bool(distro and max(distro.gccs) < min(compiler.list_accepted(series), default=0))


def goes_in_home(series: str, request: Request, constraints: Constraints, machine: Machine) -> bool:
    """Tell whether `up` installs the toolkit into the owner's home, in place of apt's."""
    if not _uses_apt(constraints, machine):
        return constraints.rootless
    if request.lock:
        return bool(request.lock.home_toolkit)
    return (
        not (request.local_installer or request.extra_toolkits)
        and sources.has_series("nvidia", series)
        and not _find_install_error(series, machine)
        and _is_key_rejected(series, request, machine)
    )


def locate(series: str, request: Request, constraints: Constraints, machine: Machine) -> str | None:
    """Return the folder of the toolkit that `up` installs, or else of one that is here."""
    in_home = store.get_toolkit_path(machine.owner.home, series)
    if goes_in_home(series, request, constraints, machine):
        return in_home
    if not constraints.no_system:
        return toolkit_state.get_home(series)
    is_tied = machine.get_venv_state(constraints.venv or "").get("toolkit") == in_home
    if store.find_whole(machine.toolchains, in_home) and (is_tied or not machine.has_nvcc(series)):
        return in_home
    return toolkit_state.get_home(series) if machine.has_nvcc(series) else None


def list_installed(constraints: Constraints, machine: Machine) -> list[str]:
    """List the series that are here and undamaged: the default, then the newest."""
    here = machine.home_toolkits if constraints.rootless else machine.system_toolkits
    best_first = sorted(
        machine.toolkits if constraints.on_demand else here,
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
        repository.choose_name(machine.facts["system"], series)
    except Problem as problem:
        return problem
    return None


def _is_key_rejected(series: str, request: Request, machine: Machine) -> bool:
    system = machine.facts["system"]
    is_key_ours = request.cuda_key is None and not machine.has_nvcc(series)
    return (
        system["apt_rejects_sha1"] and is_key_ours and not repository.has_modern_key(system, series)
    )
