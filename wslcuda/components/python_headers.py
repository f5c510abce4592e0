"""Plan the headers for an environment whose Python lacks them, where apt is not to be used."""

from dataclasses import replace
from typing import TypedDict

from wslcuda.components import store_folders
from wslcuda.components.base import Change, DesiredState, Expected, RoleVariables
from wslcuda.hosts.link import Link
from wslcuda.results import Emit, Step
from wslcuda.target.toolchain import store
from wslcuda.target.toolchain.store import Package, Pins

_ROLE = "python_headers"


class PythonHeadersVariables(TypedDict):
    version: str
    packages: list[Package]
    pins: Pins
    conda_channel: str | None
    user: str


def is_requested(goal: DesiredState) -> bool:
    groups = goal.request.build_deps or ("python",)
    compiles = goal.constraints.rootless or (
        goal.constraints.on_demand and goal.solution.compiler_need
    )
    is_wanted = bool(compiles) and "python" in groups and not goal.request.no_build_deps
    return is_wanted and lacks_headers(goal)


def lacks_headers(goal: DesiredState) -> bool:
    """Tell whether the Python that the environment has, or will be made with, has no Python.h."""
    if not goal.stack.venv:
        return False
    state = goal.machine.get_venv_state(goal.stack.venv)
    if state["state"] == "venv":
        return not state.get("has_headers", True)
    if goal.solution.image:
        return not goal.solution.image["has_headers"]
    origins = ("asked",) if "/" in (goal.solution.python or "") else ("default", "system")
    # Where none of these is here, uv downloads a Python, which has them.
    return any(
        python["origin"] in origins
        and python["version"] == goal.stack.python
        and not python.get("has_headers", True)
        for python in goal.machine.facts["pythons"]
    )


def build_variables(goal: DesiredState) -> RoleVariables:
    channel = store_folders.choose_channel(_ROLE, goal, None)
    return {_ROLE: _build_variables(goal) | {"conda_channel": channel.url}}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    variables = _build_variables(goal)
    python, pins = variables["version"], variables["pins"]
    path = store.get_headers_path(goal.machine.owner.home, python)
    if note := store.find_whole(goal.machine.toolchains, path, pins):
        return Change({_ROLE: variables}, pins={_ROLE: note["packages"]})
    from wslcuda.target.toolchain import python_headers

    store_folders.require_usable(path, goal, link)
    channel = store_folders.choose_channel(_ROLE, goal, link)
    variables["conda_channel"] = channel.url
    if not link.is_replay:
        with store_folders.announce_choice(link, emit):
            variables["packages"] = link.call(
                python_headers.resolve, python=python, channel=channel.url, pins=pins
            )
    packages = variables["packages"]
    about = store_folders.describe_download("conda-forge", path, packages)
    return Change(
        {_ROLE: variables},
        steps=[*channel.steps, Step(_ROLE, "install", [f"the headers of Python {python}"], about)],
        warnings=channel.warnings,
        downloads=store_folders.list_downloads(packages),
        disk_needs=[store_folders.estimate_disk_need(path, goal, packages)],
        after=replace(before, new_folders=[*before.new_folders, path]),
        pins={_ROLE: store.build_pins(packages)},
    )


def _build_variables(goal: DesiredState) -> PythonHeadersVariables:
    lock = goal.request.lock
    return {
        "version": str(goal.stack.python),
        "packages": [],
        "pins": store_folders.to_pins(lock.python_headers if lock else None),
        "conda_channel": None,
        "user": goal.machine.owner.name,
    }
