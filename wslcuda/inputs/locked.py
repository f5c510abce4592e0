"""Constrain the stack to exactly what a lock file holds."""

import re
from dataclasses import replace

import msgspec

from wslcuda import lockfile
from wslcuda.catalog import cuda, torch
from wslcuda.lockfile import Lock, Platform
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request, format_flag
from wslcuda.solve import pythons
from wslcuda.solve.constraints import Constraints
from wslcuda.solve.declared import Declared
from wslcuda.target import Problem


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
        no_build_deps=constraints.no_build_deps or lock.build_deps is None,
    )


def hold_against_lock(
    declared: Declared, request: Request, machine: Machine, lock: Lock
) -> Declared:
    """Return a project's lines less those that the lock overrides, or refuse a stale lock."""
    from wslcuda.inputs import holding, specs

    relaxed = holding.find_relaxed(declared)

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
    from wslcuda.inputs import holding

    named = {
        holding.hash_url(url): line for line in declared.lines if (url := holding.find_url(line))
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
    system = machine.evidence["system"]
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
