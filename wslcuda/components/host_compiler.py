"""Plan each nvcc's compiler, where that is conda-forge's gcc or the toolkit is in a home."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypedDict
from urllib.parse import urlsplit

from wslcuda.components import steps, store_folders
from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.settings import networks
from wslcuda.solve import toolkits
from wslcuda.target import Problem
from wslcuda.target.nvidia import compiler, toolkit_state
from wslcuda.target.toolchain import store
from wslcuda.target.toolchain.store import Package, Pins

_ROLE = "host_compiler"


class HostCompilerVariables(TypedDict):
    versions: list[str]
    in_home: bool
    packages: dict[str, list[Package]]
    pins: dict[str, Pins]
    conda_channel: str | None
    user: str


def is_requested(goal: DesiredState) -> bool:
    return goal.installs_toolkit or _serves_no_toolkit(goal)


def _serves_no_toolkit(goal: DesiredState) -> bool:
    """Tell whether a project needs a compiler but no nvcc, on a host that has none."""
    has_one = goal.stack.cuda_home or goal.machine.has_compiler
    return bool(goal.solution.compiler_need and not has_one)


def _is_in_home(goal: DesiredState) -> bool:
    return bool(goal.cuda_home_in_home) or _serves_no_toolkit(goal)


def build_variables(goal: DesiredState) -> RoleVariables:
    variables = _build_variables(goal, list_series_without_gcc(goal, None))
    if not variables["versions"]:
        return {}
    variables["conda_channel"] = store_folders.choose_channel(_ROLE, goal, None).url
    return {_ROLE: variables}


def list_series_without_gcc(goal: DesiredState, packages: Mapping[str, str] | None) -> list[str]:
    """List the series that no gcc among `packages` serves. None stands for apt's unknown answer."""
    system, every_series = goal.machine.facts["system"], _list_series(goal)
    if packages is None and not _is_in_home(goal):
        return [
            series for series in every_series if toolkits.is_sure_to_lack_gcc(series, goal.machine)
        ]
    installed = goal.machine.facts["dpkg"]["installed"] if packages is None else packages
    return [
        series for series in every_series if not compiler.choose_usable(series, system, installed)
    ]


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    without_gcc = list_series_without_gcc(goal, None if link.is_replay else before.packages)
    variables = _build_variables(goal, without_gcc)
    if not variables["versions"]:
        return Change({})
    folders = {series: _locate_private(goal, series) for series in without_gcc}
    notes = {
        series: store.find_whole(goal.machine.toolchains, path, variables["pins"].get(series))
        for series, path in folders.items()
    }
    # Of the series that share a compiler, the first brings it.
    missing = {folders[series]: series for series in reversed(without_gcc) if not notes[series]}
    change = _plan_downloads(goal, variables, missing, link, emit) if missing else Change({})
    links = [
        text
        for series in variables["versions"]
        if goal.installs_toolkit
        if (text := _describe_new_link(goal, before, series, folders.get(series)))
    ]
    planned = [*change.steps, *steps.drop_empty(Step(_ROLE, "link", links))]
    main = notes.get(goal.solution.series)
    brought = store.build_pins(variables["packages"].get(goal.solution.series, []))
    return replace(
        change,
        variables={_ROLE: variables},
        steps=planned,
        after=replace(before, new_folders=[*before.new_folders, *missing]),
        needs_root=bool(planned) and not variables["in_home"],
        pins={"compiler": main["packages"] if main else brought},
    )


def _list_series(goal: DesiredState) -> list[str]:
    return [goal.solution.series, *goal.stack.extra_toolkits]


def _build_variables(goal: DesiredState, without_gcc: list[str]) -> HostCompilerVariables:
    series, in_home = goal.solution.series, _is_in_home(goal)
    pins = store_folders.to_pins(goal.request.lock.compiler if goal.request.lock else None)
    private = compiler.choose_private(series, goal.machine.facts["system"])
    # A home's lock may come from a distro that takes another gcc.
    is_locked = private and "gxx" in pins and pins["gxx"]["version"].startswith(f"{private.major}.")
    return {
        "versions": [series] if in_home else without_gcc,
        "in_home": in_home,
        "packages": {},
        "pins": {series: pins} if is_locked else {},
        "conda_channel": None,
        "user": goal.machine.owner.name,
    }


def _locate_private(goal: DesiredState, series: str) -> str:
    root = store.get_root(goal.machine.owner.home) if _is_in_home(goal) else store.SYSTEM
    return compiler.require_private(series, goal.machine.facts["system"]).get_path(root)


def _plan_downloads(
    goal: DesiredState,
    variables: HostCompilerVariables,
    missing: dict[str, str],
    link: Link,
    emit: Emit,
) -> Change:
    """Choose the packages for each of the `missing` folders, and put them into `variables`."""
    from wslcuda.target.toolchain import host_compiler

    channel = store_folders.choose_channel(_ROLE, goal, link)
    variables["conda_channel"], url = channel.url, urlsplit(channel.url)
    if url.scheme == "http" and not (
        variables["in_home"] or networks.is_loopback(url.hostname or "")
    ):
        message = "conda's packages are not signed, so root takes none over plain HTTP"
        hint = "Name an https mirror with --conda-mirror, or use --rootless."
        raise Problem("bad-setting", message, [channel.url], hint)
    planned, needs, downloads = list(channel.steps), [], []
    for path, series in missing.items():
        store_folders.require_usable(path, goal, link)
        packages, pins = [], variables["pins"].get(series, {})
        if not link.is_replay:
            with store_folders.announce_choice(link, emit):
                packages = link.call(
                    host_compiler.resolve, series=series, channel=channel.url, pins=pins
                )
        variables["packages"][series] = packages
        private = compiler.require_private(series, goal.machine.facts["system"])
        about = f"{_explain_need(goal, series)}; "
        about += store_folders.describe_download("conda-forge", path, packages)
        item = f"gcc {private.major} with the headers of glibc {private.sysroot}"
        planned.append(Step(_ROLE, "install", [item], about))
        needs.append(store_folders.estimate_disk_need(path, goal, packages))
        downloads += store_folders.list_downloads(packages)
    return Change({}, planned, channel.warnings, downloads, needs)


def _explain_need(goal: DesiredState, series: str) -> str:
    system = goal.machine.facts["system"]
    if _serves_no_toolkit(goal):
        return f"{goal.solution.compiler_need}, and there is no g++ here"
    if compiler.clashes_with_glibc(series, system):
        return f"nvcc {series} cannot compile against glibc {system['glibc']}"
    return f"there is no g++ here that nvcc {series} and its torches accept"


def _describe_new_link(
    goal: DesiredState, before: Expected, series: str, private: str | None
) -> str | None:
    machine, toolkit = goal.machine, goal.cuda_home_in_home or toolkit_state.get_home(series)
    if private:
        compilers = compiler.build_private_links(private)
    else:
        compilers = compiler.build_links(compiler.choose(series, before.packages) or 0)
    present = {
        **{found["path"]: found["compiler_links"] for found in machine.facts["toolkits"]["found"]},
        **{folder["path"]: folder["compiler_links"] for folder in machine.toolchains},
        **{path: {} for path in before.new_folders},
    }
    if not toolkit_state.list_wrong_links(toolkit, present.get(toolkit, {}), compilers):
        return None
    nvcc = f"nvcc {series}" if goal.stack.extra_toolkits else "nvcc"
    return f"{nvcc}'s compiler -> {compilers['gcc']}"
