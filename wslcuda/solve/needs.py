"""Decide what a project needs beside its packages: a toolkit, a compiler, or neither."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from wslcuda.machine.model import Machine
from wslcuda.settings.combinations import ASK_FOR_A_TOOLKIT
from wslcuda.settings.request import Request
from wslcuda.solve import variables
from wslcuda.target.nvidia import compiler, toolkit_state
from wslcuda.target.toolchain import selection, sources, store

if TYPE_CHECKING:
    from wslcuda.solve.solver import Solution


def is_on_demand(request: Request, machine: Machine) -> bool:
    """Tell whether this request sets up a project, and not the machine."""
    is_settled = request.no_system or request.bundle or (request.lock and request.lock.toolkit)
    is_project = request.path or (request.format == "dockerfile" and request.names_packages)
    if not is_project or is_settled or machine.system.os != "linux":
        return False
    asks_for_more = any(getattr(request, name) for name in ASK_FOR_A_TOOLKIT) or (
        request.rootless is False or request.extra_toolkits or request.purge == "all"
    )
    return request.toolkit == "never" or not (asks_for_more or request.toolkit == "always")


def settle(solution: "Solution", machine: Machine) -> "Solution":
    """Add the needs, and a toolkit for the home where one is needed and none here fits."""
    request, constraints, stack = solution.request, solution.constraints, solution.stack
    if not (constraints.on_demand and stack.cuda) or request.toolkit == "never":
        return solution
    for_toolkit = next(_list_toolkit_needs(solution, machine), None)
    for_compiler = for_toolkit or next(_list_compiler_needs(solution), None)
    # A bundle's host cannot fetch later what turns out to be missing.
    if request.bundle_output or (stack.cuda_home and not _has_compiler(solution, machine)):
        for_toolkit = for_compiler
    solution = replace(solution, toolkit_need=for_toolkit, compiler_need=for_compiler)
    is_the_systems = stack.cuda_home == toolkit_state.get_home(stack.cuda)
    if request.bundle_output and list_missing_libraries(solution, machine):
        return _leave_to_apt(solution)
    if not for_toolkit or (is_the_systems and _has_compiler(solution, machine)):
        return solution
    if not sources.has_series("nvidia", stack.cuda):  # Before CUDA 11, only apt has one.
        return _leave_to_apt(solution) if may_use_apt(solution, machine) else solution
    home = store.get_toolkit_path(machine.owner.home, stack.cuda)
    return replace(
        solution,
        constraints=replace(constraints, rootless=True),
        stack=msgspec.structs.replace(stack, cuda_home=home if request.verb == "up" else None),
    )


def may_use_apt(solution: "Solution", machine: Machine) -> bool:
    """Tell whether apt may bring a project's libraries. One who chose --rootless has no sudo."""
    return solution.constraints.on_demand and machine.system.apt and not machine.record.rootless


def has_unread_builds(solution: "Solution") -> bool:
    """Tell whether something is built whose source is first seen during the install."""
    lines = solution.resolution.unresolved if solution.resolution else []
    return bool(solution.stack.builds) or any(".whl" not in line.text for line in lines)


def list_missing_libraries(solution: "Solution", machine: Machine) -> dict[str, str]:
    """Return apt's packages that the project's need and the host lacks, each with who needs it."""
    stack, additions = solution.stack, solution.constraints.additions
    if not (machine.system.apt and additions):
        return {}
    from wslcuda.catalog import packages

    installed = machine.facts["dpkg"]["installed"]
    names = {*stack.resolved, *stack.requested}
    from_conda = {line.name for line in solution.inputs.declared.only_in_conda}
    has_t64 = any(name.endswith("t64") for name in installed)
    needed = {
        library.apt + ("t64" if library.has_t64 and has_t64 else ""): f"{user} needs {library.file}"
        for library in packages.load_corrections().system_libraries
        for user in library.needed_by
        if user in (stack.builds if library.is_for_builds else names)
        and library.file not in from_conda
    }
    if any("git+" in spec for spec in additions):
        needed["git"] = "a requirement comes from a repository"
    return {name: why for name, why in needed.items() if name not in installed}


def _list_toolkit_needs(solution: "Solution", machine: Machine) -> Iterator[str]:
    from wslcuda.catalog import packages
    from wslcuda.target.addons import known

    stack, declared = solution.stack, solution.inputs.declared
    yield from filter(None, [solution.request.toolkit_need, declared.compiles.get("nvcc")])
    urls = (line for line in declared.lines if not (line.is_from_index or ".whl" in line.text))
    from_urls = [line.name or known.find_by_url(line.text) for line in urls]
    locked = solution.request.lock.addons if solution.request.lock else {}
    built_here = machine.get_venv_state(stack.venv or "").get("addons", {})
    for name in [*stack.builds, *from_urls, *(name for name in locked if not locked[name].host)]:
        if name in known.ADDONS and known.get(name, stack.resolved.get(name or "")).has_kernels:
            yield f"{name} is built"
    # They are built again when torch or the GPU changes.
    yield from (
        f"{name} was built"
        for name, each in built_here.items()
        if not each["host"] and stack.cuda_home
    )
    for name in packages.load_corrections().call_nvcc:
        if name in (*stack.resolved, *stack.requested, *from_urls):
            yield f"{name} compiles at first use"
    if variables.needs_toolkits_ptxas(stack, machine):
        yield from (f"{why}, whose ptxas does not fit here" for why in _list_triton_users(solution))


def _list_compiler_needs(solution: "Solution") -> Iterator[str]:
    yield from _list_triton_users(solution)
    yield from filter(None, [solution.inputs.declared.compiles.get("gcc")])
    yield from (f"{name} is built" for name in solution.stack.builds)
    if has_unread_builds(solution):
        yield "a folder or a URL is built"


def _list_triton_users(solution: "Solution") -> Iterator[str]:
    from wslcuda.catalog import packages

    yield from filter(None, [solution.inputs.declared.compiles.get("triton")])
    names = {*solution.stack.resolved, *solution.stack.requested}
    users = packages.load_corrections().use_triton
    yield from (f"{name} uses triton" for name in users if name in names)


def _has_compiler(solution: "Solution", machine: Machine) -> bool:
    """Tell whether the toolkit that the stack is tied to has a gcc that its nvcc can use."""
    series, system = solution.series, machine.facts["system"]
    private = selection.find_private_compiler(series, solution.stack.cuda_home or "", system)
    return bool(
        compiler.choose_usable(series, system, machine.facts["dpkg"]["installed"])
        or store.find_whole(machine.toolchains, private or "")
    )


def _leave_to_apt(solution: "Solution") -> "Solution":
    return replace(
        solution,
        constraints=replace(solution.constraints, no_system=False, on_demand=False),
        stack=msgspec.structs.replace(
            solution.stack, cuda_home=toolkit_state.get_home(solution.series)
        ),
    )
