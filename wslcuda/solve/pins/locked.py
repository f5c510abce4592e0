"""Hold the stack and a project's lines to a lock file."""

import re
from dataclasses import replace

import msgspec

from wslcuda import lockfile
from wslcuda.catalog import cuda, torch
from wslcuda.inputs import specs
from wslcuda.inputs.declared import Declared, Line, Locked, ProjectLock
from wslcuda.inputs.locked_lines import comes_with_torch
from wslcuda.lockfile import Lock, Platform
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request, format_flag
from wslcuda.solve import pythons
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.pins import uv_project
from wslcuda.target import Problem
from wslcuda.target.envs.venv_state import MATCHED_SET


def add_lock(
    constraints: Constraints, request: Request, machine: Machine, lock: Lock
) -> Constraints:
    """Add the lock's pins, or raise a Problem that lists where the other sources differ."""
    version = lock.packages.get("torch")
    no_system = constraints.no_system or lock.toolkit is None
    is_homes = bool(lock.home_toolkit) and lock.toolkit is None and not request.no_system
    if differences := _list_differences(constraints, lock, machine, no_system):
        hint = lockfile.RELOCK
        if version and not _list_differences(constraints, lock, machine, no_system=True):
            hint = "For its wheels alone, try: "
            hint += constraints.format_command(request, no_system=True)
        message = "the lock file does not fit this request on this host"
        raise Problem("lock-differs", message, differences, hint)
    source = request.locked or lockfile.NAME
    return replace(
        constraints.pin("cuda", lock.cuda, source)
        .pin("torch", version or "none", source)
        .pin("python", constraints.python or lock.python, source),
        nightly=torch.is_nightly(version or ""),
        torch_mirror="pypi" if lock.torch_from == "pypi" else constraints.torch_mirror,
        no_system=no_system,
        rootless=constraints.rootless or is_homes,
        no_build_deps=constraints.no_build_deps
        or (lock.build_deps is None and not constraints.on_demand),
    )


def hold_against_lock(
    declared: Declared, request: Request, machine: Machine, lock: Lock
) -> Declared:
    """Return a project's lines less those that the lock overrides, or refuse a stale lock."""
    from wslcuda.inputs import specs

    relaxed = find_relaxed(declared)

    versions = {name: wheel.version for name, wheel in lock.wheels.items()}
    caps = torch.list_caps(versions.get("torch", ""), machine.system.platform)
    unmet = [
        line
        for line in declared.lines
        if line.is_from_index
        and specs.applies(line, lock.python or "3.12", machine.system)
        and not specs.is_met_by(line, versions)
    ]
    stale = [
        line
        for line in unmet
        if not (line.conda or line.name in relaxed or (line.name in versions and request.relax))
        and not any(cap.startswith(f"{line.name}<") for cap in caps)
    ]
    if stale:
        evidence = [
            f"{line}; it has {versions.get(line.name or '', 'none')}." for line in stale[:5]
        ]
        message = "the lock file does not meet the project's"
        raise Problem("lock-differs", message, evidence, lockfile.RELOCK)
    lines = [line for line in declared.lines if line not in unmet]
    return msgspec.structs.replace(declared, lines=lines, pythons=[], constraints=[])


def require_urls(declared: Declared, lock: Lock) -> None:
    """Refuse a URL that the lock does not hold, and a lock whose URL no file names."""
    if not (declared.lines or lock.urls):
        return
    from wslcuda.inputs import locked_lines

    named = {
        locked_lines.hash_url(url): line
        for line in declared.lines
        if (url := locked_lines.find_url(line))
    }
    differences = [
        f"It has no commit or hash for {line}."
        for key, line in named.items()
        if key not in lock.urls and not re.search("@[0-9a-f]{40}|sha256[=:]", line.text)
    ]
    differences += [
        f"It has {url.name} from a URL, which only a file or --with can name."
        for key, url in lock.urls.items()
        if key not in named
    ]
    if differences:
        raise Problem("lock-differs", "the lock file has other URLs", differences, lockfile.RELOCK)


def read_platform(machine: Machine) -> Platform:
    system = machine.facts["system"]
    return Platform(system["distro"], system["distro_version"], system["arch"], bool(system["wsl"]))


def _list_differences(
    constraints: Constraints, lock: Lock, machine: Machine, no_system: bool
) -> list[str]:
    here, version = read_platform(machine), lock.packages.get("torch")
    is_nightly = torch.is_nightly(version or "")
    python = pythons.find_requested(constraints, machine)
    # Each setting, whether it agrees with the lock, and what the lock holds.
    comparisons = (
        ("cuda", cuda.is_admitted(constraints.cuda, lock.cuda), "CUDA " + lock.cuda),
        ("torch", _is_same_torch(constraints.torch_version, version), f"torch {version or 'none'}"),
        ("nightly", constraints.nightly in (None, is_nightly), f"torch {version}"),
        ("python", python in (None, lock.python), f"Python {lock.python}"),
        (
            "torch_mirror",
            constraints.torch_mirror != "pypi" or lock.torch_from != "index",
            "a torch that is not PyPI's",
        ),
        ("no_system", bool(version or lock.home_toolkit or not no_system), "a toolkit alone"),
    )
    differences = [
        f"It has {held}, against {format_flag(name)}."
        for name, agrees, held in comparisons
        if not agrees
    ]
    if here.arch != lock.platform.arch:
        differences.append(f"It is for {lock.platform.arch}, and this host is {here.arch}.")
    elif here != lock.platform and not no_system:
        differences.append(f"Its packages are those of {lock.platform}, and this host is {here}.")
    return differences


def _is_same_torch(asked: str | None, locked: str | None) -> bool:
    if locked is None:
        return asked in (None, "none")
    return asked != "none" and torch.is_match(locked, asked)


def list_pins(declared: Declared, machine: Machine) -> list[Line]:
    """List the lock's versions that can hold here, as constraints. A changed line outranks one."""
    if not (lock := declared.lock):
        return []
    by_name: dict[tuple[str, str], list[Locked]] = {}
    for each in _select_torchs_build(lock.packages, machine):
        if each.version:
            by_name.setdefault((each.name, each.marker), []).append(each)
    # Several with one marker are for extras that exclude each other.
    pins = [_format_pin(same[0], lock) for same in by_name.values() if len(same) == 1]
    elsewhere = {line.provides or line.name for line in declared.lines if not line.is_from_index}
    relaxed = find_relaxed(declared)
    own: dict[str | None, list[Line]] = {}
    for line in [*declared.lines, *declared.constraints]:
        is_written = line.is_from_index and not line.is_locked
        own.setdefault(line.name if is_written else None, []).append(line)
    return [
        pin
        for pin in pins
        if pin.name not in elsewhere
        and (
            pin.name in relaxed
            or not any(specs.contradict(pin, line) for line in own.get(pin.name, []))
        )
    ]


def find_relaxed(declared: Declared) -> dict[str, str]:
    """Return why each pin is moved that was so when the lock was written."""
    lock = declared.lock
    return {
        str(line.name): f"{lock.path} has moved it"
        for line in [*declared.lines, *declared.constraints, *declared.pythons]
        if lock and line.is_from_index and line.name in lock.relaxed and not line.is_locked
        if lock.relaxed[str(line.name)] == str(specs.parse(line).specifier)
    }


def hold(declared: Declared, machine: Machine) -> Declared:
    """Return the project with the lock's versions as constraints."""
    if not (lock := declared.lock):
        return declared
    # Each build of torch pins its own libraries.
    pins = [pin for pin in list_pins(declared, machine) if not comes_with_torch(str(pin.name))]
    pythons = list(declared.pythons)
    if lock.python:
        pythons.append(
            Line(f"python=={lock.python.rstrip('t')}.*", lock.path, "python", is_locked=True)
        )
    return msgspec.structs.replace(
        declared, constraints=[*declared.constraints, *pins], pythons=pythons
    )


def find_versions(declared: Declared, python: str, machine: Machine) -> dict[str, str]:
    """Return the locked version of each package, for that Python on this machine."""
    return {
        str(pin.name): pin.text.partition("==")[2].partition(" ")[0]
        for pin in list_pins(declared, machine)
        if specs.applies(pin, python, machine.system)
    }


def _select_torchs_build(packages: list[Locked], machine: Machine) -> list[Locked]:
    """Of the builds of torch and its companions, keep the one that this machine can use.

    A lock that has only the CPU's gives its version alone: that is never installed on a GPU.
    """
    torches = [each for each in packages if each.name == "torch" and each.version]
    if not torches:
        return packages
    here = [
        each for each in torches if specs.applies(_format_pin(each, None), "3.12", machine.system)
    ]
    best = max((each.version for each in here or torches), key=uv_project.build_ranking(machine))
    label, kept = best.partition("+")[2], []
    for each in packages:
        if each.name not in MATCHED_SET or each.version.partition("+")[2] == label:
            is_cpus = each.name in MATCHED_SET and label == torch.CPU and machine.gpus
            version = torch.strip_variant(each.version)
            kept.append(Locked(each.name, version, each.marker) if is_cpus else each)
    return kept


def _format_pin(package: Locked, lock: ProjectLock | None) -> Line:
    marker = f" ; {package.marker}" if package.marker else ""
    hashes = "".join(f" --hash={each}" for each in package.hashes)
    text = f"{package.name}=={package.version}{marker}{hashes}"
    return Line(text, lock.path if lock else "", package.name, is_locked=True)
