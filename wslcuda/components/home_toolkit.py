"""Plan the toolkit that goes into the owner's home, and say what only root could mend."""

import shlex
from dataclasses import replace
from typing import TypedDict

from wslcuda.components import store_folders
from wslcuda.components.base import Change, DesiredState, DiskNeed, Expected, RoleVariables
from wslcuda.components.store_folders import Channel
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.settings import values
from wslcuda.target import Problem
from wslcuda.target.apt import package_names
from wslcuda.target.toolchain import sources, store
from wslcuda.target.toolchain.store import Package, Pins

# uv tells no sizes. Unpacked, the wheels of nvcc and cuBLAS 13.0 take more than this.
_LEAST_BYTES_OF_WHEELS = 800 * 10**6


class HomeToolkitVariables(TypedDict):
    version: str
    source: str | None
    libraries: bool
    packages: list[Package]
    pins: Pins
    conda_channel: str | None
    cuda_mirror: str | None
    pypi_mirror: str | None
    uv: str | None
    user: str


def is_requested(goal: DesiredState) -> bool:
    return bool(goal.installs_toolkit and goal.cuda_home_in_home)


def build_variables(goal: DesiredState) -> RoleVariables:
    variables = _build_variables(goal)
    if _get_source(variables) == "conda-forge":
        variables["conda_channel"] = store_folders.choose_channel("home_toolkit", goal, None).url
    return {"home_toolkit": variables}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    variables, path = _build_variables(goal), str(goal.cuda_home_in_home)
    folders = goal.machine.toolchains
    leaves_apt = goal.constraints.rootless and not goal.uses_apt_on_demand
    warnings = _list_admin_warnings(goal) if leaves_apt else []
    if sources.is_current(folders, path, _build_wanted(variables)):
        note = store.find_whole(folders, path)
        pins = {"home_toolkit": note["packages"] if note else {}}
        return Change({"home_toolkit": variables}, warnings=warnings, pins=pins)
    if not goal.constraints.rootless:
        warnings.append(
            f"This apt rejects the key of NVIDIA's repositories for CUDA {goal.stack.cuda}, so the "
            f"toolkit goes into {goal.machine.owner.name}'s home."
        )
    store_folders.require_usable(path, goal, link)
    source, mirror = _get_source(variables), _choose_mirror(goal, variables, link)
    if not link.is_replay:
        with store_folders.announce_choice(link, emit):
            variables["packages"] = _resolve(goal, variables, link)
    packages = variables["packages"]
    about = store_folders.describe_download(sources.TITLES[source], path, packages)
    about = "; ".join(filter(None, [goal.solution.toolkit_need, about]))
    need = store_folders.estimate_disk_need(path, goal, packages)
    if source == "pypi":
        need = DiskNeed(need.path, _LEAST_BYTES_OF_WHEELS)
    action = "replace" if any(folder["path"] == path for folder in folders) else "install"
    return Change(
        {"home_toolkit": variables},
        steps=[*mirror.steps, Step("home_toolkit", action, [f"CUDA {goal.stack.cuda}"], about)],
        warnings=[*warnings, *mirror.warnings],
        downloads=store_folders.list_downloads(packages),
        disk_needs=[need],
        after=replace(before, new_folders=[*before.new_folders, path]),
        pins={"home_toolkit": store.build_pins(packages)},
    )


def find_source(goal: DesiredState) -> str:
    """Return where the toolkit is from, or will be."""
    variables = _build_variables(goal)
    folders, path = goal.machine.toolchains, str(goal.cuda_home_in_home)
    note = store.find_whole(folders, path)
    is_kept = note and sources.is_current(folders, path, _build_wanted(variables))
    return note["source"] if note and is_kept else _get_source(variables)


def _build_variables(goal: DesiredState) -> HomeToolkitVariables:
    request = goal.request
    locked = request.lock.home_toolkit if request.lock else None
    return {
        "version": goal.solution.series,
        "source": locked.source if locked else request.toolkit_from,
        "libraries": bool(goal.stack.packages),
        "packages": [],
        "pins": store_folders.to_pins(locked.packages if locked else None),
        "conda_channel": None,
        "cuda_mirror": request.cuda_mirror,
        "pypi_mirror": request.pypi_mirror,
        "uv": None,
        "user": goal.machine.owner.name,
    }


def _build_wanted(variables: HomeToolkitVariables) -> sources.Wanted:
    return {
        "cuda": variables["version"],
        "source": variables["source"],
        "libraries": variables["libraries"],
        "pins": variables["pins"],
    }


def _get_source(variables: HomeToolkitVariables) -> str:
    return variables["source"] or sources.choose_source(variables["version"])


def _choose_mirror(goal: DesiredState, variables: HomeToolkitVariables, link: Link) -> Channel:
    """Fill in the variables that say where the source is, and return what the plan says of that."""
    source = _get_source(variables)
    if source == "conda-forge":
        channel = store_folders.choose_channel("home_toolkit", goal, link)
        variables["conda_channel"] = channel.url
        return channel
    if source == "pypi":
        from wslcuda.components import pip_packages
        from wslcuda.solve.joint import uv

        place = goal.stack.venv or str(goal.cuda_home_in_home)
        mirror = pip_packages.choose_pypi_mirror("home_toolkit", goal, place, False, link)
        variables["pypi_mirror"], variables["uv"] = mirror.url, uv.find_own_uv(link)
        return Channel(mirror.url or "", mirror.steps, [])
    return Channel("", [], [])


def _resolve(goal: DesiredState, variables: HomeToolkitVariables, link: Link) -> list[Package]:
    from wslcuda.target.toolchain import home_toolkit

    options: home_toolkit.Options = {
        **_build_wanted(variables),
        "packages": [],
        "conda_channel": variables["conda_channel"],
        "cuda_mirror": variables["cuda_mirror"],
        "pypi_mirror": variables["pypi_mirror"],
        "uv": variables["uv"],
    }
    try:
        return link.call(home_toolkit.resolve, options=options, user=variables["user"])
    except Problem as problem:
        if problem.code == "no-solution" and _get_source(variables) != "nvidia":
            command = goal.solution.format_command(toolkit_from="nvidia")
            problem.hint = "For NVIDIA's own archives, try: " + command
        raise


def _list_admin_warnings(goal: DesiredState) -> list[str]:
    """Name what this run leaves undone for want of root, each with the line for the admin."""
    dpkg, warnings = goal.machine.facts["dpkg"], []
    drivers = [
        name
        for name, package in dpkg["nvidia"].items()
        if goal.machine.system.wsl and package_names.is_driver(name, package["source"])
    ]
    if drivers:
        warnings.append(
            "A Linux driver inside WSL hides Windows' driver, and only root can remove it. Send "
            f"your admin this line: {shlex.join(['sudo', 'apt-get', 'purge', *sorted(drivers)])}"
        )
    groups = [group for group in goal.request.build_deps if group != "python"]
    missing = {name for group in groups for name in values.BUILD_DEPS[group]} - set(
        dpkg["installed"]
    )
    if missing and goal.machine.system.apt:
        warnings.append(
            f"Only root can install the headers of {' and '.join(groups)}. Send your admin this "
            f"line: sudo apt-get install {' '.join(sorted(missing))}"
        )
    elif missing:
        warnings.append(f"The headers of {' and '.join(groups)} are left to your distro.")
    return warnings
