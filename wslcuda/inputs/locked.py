"""Make a lock from a plan, and hold a request to a lock."""

from dataclasses import replace

import msgspec

from wslcuda.catalog import cuda, torch
from wslcuda.lockfile import FORMAT, Lock, Platform, Wheel
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request, format_flag
from wslcuda.solve import advice, listing, pythons
from wslcuda.solve.listing import Index
from wslcuda.solve.solver import Solution
from wslcuda.target import Json, Problem
from wslcuda.target.apt import package_names
from wslcuda.target.nvidia import compiler

RELOCK = "To take what can be had now, run wslcuda lock, or leave out --locked."
# Outside WSL these depend on the driver, and are never ours.
_WITH_DRIVER = ("cuda", "cuda-runtime", "cuda-demo-suite", "nvidia-gds")


def build_lock(
    solution: Solution,
    machine: Machine,
    installed: dict[str, str],
    build_deps: list[str] | None,
    wheels: Json,
) -> Lock:
    """`installed` is as it will be after `up`."""
    series, stack = solution.series, solution.stack
    others = [package_names.add_series(stem, series) for stem in _WITH_DRIVER]
    gcc = f"g++-{compiler.choose(series, installed)}"
    toolkit = {
        name: version
        for name, version in sorted(installed.items())
        if name == gcc
        or (
            package_names.parse_toolkit_series(name) == series
            and not name.endswith("-local")
            and (machine.system.wsl or name not in others)
        )
    }
    return Lock(
        format=FORMAT,
        platform=_read_platform(machine),
        cuda=series,
        toolkit=None if solution.request.no_system else toolkit,
        build_deps=None
        if build_deps is None
        else {name: installed[name] for name in build_deps if name in installed},
        python=stack.python,
        torch_from=None if not stack.python else "index" if stack.index_url else "pypi",
        wheels=msgspec.convert(wheels, dict[str, Wheel]),
    )


def steered(request: Request, machine: Machine) -> Request:
    """`request`, asking for what its lock holds, if it has one."""
    lock = request.lock
    if lock is None:
        return request
    version = lock.packages.get("torch")
    no_system = request.no_system or lock.toolkit is None
    differences = _list_differences(request, lock, machine, no_system)
    if differences:
        is_distro = version and not _list_differences(request, lock, machine, no_system=True)
        hint = "For its wheels alone, try: " + request.format_command(no_system=True)
        message = "the lock file does not fit this request on this host"
        raise Problem("lock-differs", message, differences, hint if is_distro else RELOCK)
    return replace(
        request,
        cuda=lock.cuda,
        torch=version or "none",
        nightly=torch.is_nightly(version or ""),
        python=request.python or lock.python,
        torch_mirror="pypi" if lock.torch_from == "pypi" else request.torch_mirror,
        no_system=no_system,
        no_build_deps=request.no_build_deps or lock.build_deps is None,
    )


def solve(request: Request, machine: Machine, index: Index | None) -> Solution:
    """`request` is `steered`."""
    if request.lock is None:
        return advice.solve(request, machine, index)
    try:
        solution = advice.solve(request, machine, index)
    except Problem as problem:
        # The usual advice names other versions, which a lock rules out.
        if problem.code not in (*listing.NO_ANSWER, "bad-environment", "other-python"):
            problem.hint = RELOCK if "--locked" in (problem.hint or "") else problem.hint
        raise
    stack = msgspec.structs.replace(solution.stack, packages=request.lock.packages)
    return replace(solution, stack=stack)


def _read_platform(machine: Machine) -> Platform:
    system = machine.evidence["system"]
    return Platform(system["distro"], system["distro_version"], system["arch"], bool(system["wsl"]))


def _list_differences(request: Request, lock: Lock, machine: Machine, no_system: bool) -> list[str]:
    here, version = _read_platform(machine), lock.packages.get("torch")
    is_same_torch = (
        request.torch in (None, "any")
        or request.torch == (version or "none")
        or bool(version and request.torch != "none" and torch.is_match(version, request.torch))
    )
    settings = (
        ("cuda", cuda.is_admitted(request.cuda, lock.cuda), "CUDA " + lock.cuda),
        ("torch", is_same_torch, f"torch {version or 'none'}"),
        ("nightly", request.nightly in (None, torch.is_nightly(version or "")), f"torch {version}"),
        (
            "python",
            pythons.find_requested(request, machine) in (None, lock.python),
            f"Python {lock.python}",
        ),
        (
            "torch_mirror",
            request.torch_mirror != "pypi" or lock.torch_from != "index",
            "a torch that is not PyPI's",
        ),
        ("no_system", bool(version or not no_system), "a toolkit alone"),
    )
    found = [
        f"It has {held}, against {format_flag(name)}." for name, fits, held in settings if not fits
    ]
    if here.arch != lock.platform.arch:
        found.append(f"It is for {lock.platform.arch}, and this host is {here.arch}.")
    elif here != lock.platform and not no_system:
        found.append(f"Its packages are those of {lock.platform}, and this host is {here}.")
    return found
