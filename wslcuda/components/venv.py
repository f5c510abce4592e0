"""Plan the virtual environment: torch, its companions, and the user's further packages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypedDict, cast

import msgspec

from wslcuda.components import conda_packages, project_steps, python_headers, steps, store_folders
from wslcuda.components.base import (
    UNPACKED_RATIO,
    Change,
    DesiredState,
    DiskNeed,
    Download,
    Expected,
    RoleVariables,
)
from wslcuda.hosts.link import Link
from wslcuda.index import LazyIndex
from wslcuda.machine.model import Machine
from wslcuda.results import Emit, Step
from wslcuda.solve.variables import list_needed
from wslcuda.target.addons.addon_options import Addons
from wslcuda.target.base import distributions
from wslcuda.target.base.problem import shorten
from wslcuda.target.envs import damage, extra_packages, venv_state
from wslcuda.target.envs.venv_options import DownloadOptions, Resolution, Target
from wslcuda.target.envs.venv_state import Drift
from wslcuda.target.installers.installer_options import LockedWheel, WheelFile
from wslcuda.target.toolchain import old_python, selection
from wslcuda.target.toolchain.selection import Toolchain


class _OptionalVariables(TypedDict, total=False):
    wheels: dict[str, LockedWheel]
    uv: str
    cuda_home: str | None
    resolution: Resolution
    addons: Addons
    conda_channel: str | None
    variables: dict[str, str]
    image: str | None
    conda_prefix: str | None


class TorchVariables(_OptionalVariables):
    venv: str
    python: str
    packages: dict[str, str]
    extras: list[str]
    additions: list[str]
    files: dict[str, WheelFile]
    index_url: str | None
    cuda: str | None
    arch_list: list[str]
    installer: str | None
    pypi_mirror: str | None
    python_mirror: str | None
    user: str


class _UvOptions(DownloadOptions):
    venv: str
    user: str


def is_requested(goal: DesiredState) -> bool:
    return bool(goal.stack.venv)


def build_variables(goal: DesiredState) -> RoleVariables:
    return {"torch": _build_variables(goal)}


def plan(goal: DesiredState, before: Expected, link: Link, emit: Emit) -> Change:
    variables = _build_variables(goal)
    unasked = _list_unasked(goal, variables, link)
    if unasked and goal.request.prune:
        variables["resolution"] = variables.get("resolution", {}) | {"prune": unasked}
    change = _plan(goal, variables, before, link)
    if unasked and not goal.request.prune:
        names, command = (
            ", ".join(shorten(unasked)).rstrip("."),
            goal.request.format_command(prune=True),
        )
        warning = f"Nothing asks for these any more: {names}. To remove them: {command}"
        return replace(change, warnings=[*change.warnings, warning])
    return change


def _list_unasked(goal: DesiredState, variables: TorchVariables, link: Link) -> list[str]:
    state, solved = goal.machine.get_venv_state(variables["venv"]), goal.solution.resolution
    note = solved.note if solved else None
    is_known = (note and goal.request.path) or goal.request.lock
    if link.is_replay or not (is_known and goal.request.path and "resolution" in state):
        return []
    from wslcuda.target.envs import unasked

    specs = [
        *venv_state.list_specs(_build_options(variables, goal)),
        *(note["names"] if note else []),
    ]
    return link.call(unasked.observe, venv=state["path"], specs=specs, user=variables["user"])


def _plan(goal: DesiredState, variables: TorchVariables, before: Expected, link: Link) -> Change:
    found = {"toolchain": _predict_toolchain(goal, before), "layered_on": goal.solution.image}
    wanted = cast(Target, {**_build_options(variables, goal), **found})
    drift = venv_state.find_drift(goal.machine.get_venv_state(variables["venv"]), wanted)
    if drift.needs_uv:
        return _plan_install(goal, variables, drift, link)
    planned = _list_steps(variables, goal.machine, drift)
    return Change({"torch": variables}, planned, project_steps.warn_of_libraries(goal))


def add_damage(goal: DesiredState, machine: Machine, link: Link) -> Machine | None:
    """Return the machine with the damage in the goal's environment, if that has any."""
    state = machine.get_venv_state(goal.stack.venv or "")
    if state["state"] != "venv" or link.is_replay or state.get("is_cut_short"):
        return None
    specs = venv_state.list_specs(_build_options(_build_variables(goal), goal))
    found = link.call(damage.observe, venv=state["path"], specs=specs, user=machine.owner.name)
    if not (found["broken"] or found["edited"]):
        return None
    states = [
        each | {"damage": found} if each["path"] == state["path"] else each
        for each in machine.facts["environments"]
    ]
    return msgspec.structs.replace(machine, facts=machine.facts | {"environments": states})


def run_directly(variables: Mapping[str, object], link: Link) -> Mapping[str, object]:
    from wslcuda.target.envs import venv, venv_options

    options = cast(venv_options.Options, {**variables, "path": variables["venv"]})
    return link.call(venv.converge, options=options, check=False)


def _build_variables(goal: DesiredState) -> TorchVariables:
    request, stack, python = goal.request, goal.stack, goal.solution.python
    assert stack.venv is not None
    assert python is not None
    variables: TorchVariables = {
        "venv": stack.venv,
        "python": python,
        "packages": stack.packages,
        "extras": goal.solution.extras,
        "additions": list(goal.constraints.additions),
        "files": goal.constraints.wheel_files,
        "index_url": stack.index_url,
        "cuda": stack.cuda,
        "arch_list": goal.solution.arch_list,
        "installer": request.installer,
        "pypi_mirror": request.pypi_mirror,
        "python_mirror": request.python_mirror,
        "user": goal.machine.owner.name,
    }
    if goal.cuda_home_in_home:
        variables["cuda_home"] = goal.cuda_home_in_home
    if goal.solution.image:
        variables["image"] = goal.solution.image["python"]
    if conda_packages.is_requested(goal):
        variables["conda_prefix"] = conda_packages.locate(goal)
    if needed := list_needed(stack, goal.machine):
        variables["variables"] = needed
    if resolution := project_steps.build_resolution(goal):
        variables["resolution"] = resolution
    if addons := project_steps.build_addons(goal):
        variables["addons"] = addons
    if old_python.is_needed(python):
        variables["conda_channel"] = store_folders.choose_channel("torch", goal, None).url
    if request.lock:
        variables["wheels"] = msgspec.to_builtins(request.lock.wheels)
    return variables


def _predict_toolchain(goal: DesiredState, before: Expected) -> Toolchain:
    """Return what the role will find for the environment to compile with."""
    machine, python = goal.machine, goal.stack.python
    if not (goal.stack.cuda and machine.system.os == "linux"):
        return {"cuda_home": None, "compilers": {}, "python_headers": None}
    new_debs = before.packages.keys() - machine.facts["dpkg"]["installed"].keys()
    lacks_headers = python_headers.lacks_headers(goal) and f"libpython{python}-dev" not in new_debs
    host = selection.Host(
        machine.facts["system"],
        before.packages,
        before.list_whole_folders(machine),
        machine.owner.home,
        machine.has_compiler or "g++" in new_debs,
    )
    return selection.choose(
        goal.stack.cuda, goal.stack.cuda_home, python if lacks_headers else None, host
    )


def _build_options(variables: TorchVariables, goal: DesiredState) -> _UvOptions:
    """Return the role's variables as the target's functions take them."""
    return {
        **variables,
        "uv": variables.get("uv"),
        "path": variables["venv"],
        "python_version": goal.stack.python,
    }


def _plan_install(
    goal: DesiredState, variables: TorchVariables, drift: Drift, link: Link
) -> Change:
    """Return the change where packages are to be installed, and refuse what cannot be had."""
    from wslcuda.components import addons, pip_packages
    from wslcuda.solve.joint.uv import find_own_uv

    compiled = addons.plan(goal, drift, link)
    if compiled.prebuilt:
        variables["addons"] = project_steps.build_addons(goal, compiled.prebuilt)
    prefers_pip = variables["installer"] == "pip"
    mirror = pip_packages.choose_pypi_mirror("torch", goal, variables["venv"], prefers_pip, link)
    variables["pypi_mirror"] = mirror.url
    if program := find_own_uv(link):
        variables["uv"] = program
    if "conda_channel" in variables:
        channel = store_folders.choose_channel("torch", goal, link)
        variables["conda_channel"] = channel.url
        mirror.steps.extend(channel.steps)
    options, index = _build_options(variables, goal), None if link.is_replay else goal.index
    replaces_torch = "torch" in drift.packages
    disk_needs: list[DiskNeed] = []
    resolves_torch, size = False, 0
    if index:
        resolves_torch = replaces_torch
        if replaces_torch and options["index_url"] and "torch" not in options["files"]:
            disk_needs, resolves_torch = _inspect_torch_wheel(goal, options, index)
        addon_names = list(variables.get("addons", {}).get("sources", {}))
        # No index of a file's is asked before consent, and each hash is checked in the install.
        if mirror.has_extra_indexes or goal.constraints.declared.indexes:
            addon_names += options.get("wheels", {})
        size = _require_downloads(goal.machine, options, resolves_torch, link, addon_names)
    replacements, warnings = _plan_replacements(
        goal.machine, options, replaces_torch, resolves_torch, link if index else None
    )
    installs_wheels = drift.extras or any(new for _, new in drift.packages.values())
    is_plain = not (
        options.get("wheels")
        or options["files"]
        or prefers_pip
        or goal.constraints.declared.limits_sources
    )
    return Change(
        {"torch": variables},
        steps=[
            *_list_steps(variables, goal.machine, drift),
            *(project_steps.list_steps(goal) if drift.additions or drift.damage["broken"] else []),
            *compiled.steps,
            *mirror.steps,
            *replacements,
        ],
        warnings=[
            *compiled.warnings,
            *warnings,
            *project_steps.warn_of_libraries(goal),
        ],
        downloads=_list_downloads(goal.machine, options, drift),
        disk_needs=disk_needs,
        wheel_bytes=max(size, solved.download_bytes if (solved := goal.solution.resolution) else 0),
        prefetch=options if installs_wheels and is_plain else None,
    )


def _inspect_torch_wheel(
    goal: DesiredState, options: DownloadOptions, index: LazyIndex
) -> tuple[list[DiskNeed], bool]:
    """Return the room that torch needs, and whether its metadata comes without the wheel."""
    machine, url, version = goal.machine, str(options["index_url"]), options["packages"]["torch"]
    wheel = index.find_torch(url, version)
    if wheel is None:
        return [], False
    path = options["path"] if options["path"] in machine.facts["disks"] else machine.owner.home
    is_readable = index.has_metadata(url, version, bool(goal.constraints.torch_mirror))
    size = index.fetch_size(wheel)
    return [DiskNeed(path, UNPACKED_RATIO * size, download=size, is_cached=True)], is_readable


def _require_downloads(
    machine: Machine, options: DownloadOptions, resolves_torch: bool, link: Link, addons: list[str]
) -> int:
    """Refuse what no index has, and return torch's bytes. A lock's `addons` are elsewhere."""
    from wslcuda.target.envs import preflight

    owner = machine.owner.name
    size = link.call(
        preflight.require_reachable,
        wanted=options,
        user=owner,
        python_to_download=_find_python_to_download(machine, options["path"], options["python"]),
        resolves_torch=resolves_torch,
    )
    installed = machine.get_venv_state(options["path"]).get("packages", {})
    locked = options.get("wheels", {})
    new = [name for name in locked if installed.get(name) != locked[name]["version"]]
    if names := [name for name in new if name not in addons]:
        link.call(preflight.require_obtainable, wanted=options, user=owner, names=names)
    return size


def _plan_replacements(
    machine: Machine,
    options: DownloadOptions,
    replaces_torch: bool,
    resolves_torch: bool,
    link: Link | None,
) -> tuple[list[Step], list[str]]:
    """Return the steps and warnings for other packages that go. Without a link, uv is not asked."""
    from wslcuda.components import pip_packages
    from wslcuda.target.envs import preflight

    state = machine.get_venv_state(options["path"])
    if not state.get("packages"):
        return [], []
    locked, predicted = options.get("wheels", {}), options.get("resolution", {}).get("pins")
    resolves_torch = resolves_torch and "torch" not in options["files"]
    if link and not (locked or predicted):
        predicted = link.call(
            preflight.predict_versions,
            wanted=options,
            user=machine.owner.name,
            present=state["packages"],
            resolves_torch=resolves_torch,
        )
    resolved = {
        **(predicted or {}),
        **{name: wheel["version"] for name, wheel in locked.items()},
        **{name: file["version"] for name, file in options["files"].items()},
    }
    specs = [*options["extras"], *options["additions"]]
    replacements = pip_packages.list_replacement_steps("torch", state, specs, resolved)
    additions = options["additions"]
    coming = additions if replaces_torch else extra_packages.list_unmet_specs(state, additions)
    has_urls = any("@" in spec or not distributions.parse_name(spec) for spec in coming)
    has_gaps = has_urls or options["files"] or (replaces_torch and not resolves_torch)
    if not locked and (predicted is None or has_gaps):
        return replacements, [pip_packages.warn_of_unknown_replacements(state["path"])]
    return replacements, []


def _find_python_to_download(machine: Machine, venv: str, python: str) -> str | None:
    is_here = "/" in python or any(installed.version == python for installed in machine.pythons)
    return None if is_here or machine.get_venv_state(venv)["state"] == "venv" else python


def _list_downloads(machine: Machine, options: DownloadOptions, drift: Drift) -> list[Download]:
    downloads = []
    if python := _find_python_to_download(machine, options["path"], options["python"]):
        downloads.append(Download("python", "cpython", python, options["python_mirror"]))
    for name, (_, version) in drift.packages.items():
        file = options["files"].get(name)
        source = file["source"] if file else options["index_url"] or options["pypi_mirror"]
        if version:
            downloads.append(Download("wheel", name, version, source))
    pins, installed = (
        options.get("resolution", {}).get("pins", {}),
        machine.get_venv_state(options["path"]).get("packages", {}),
    )
    new = {name: version for name, version in pins.items() if installed.get(name) != version}
    downloads += [Download("wheel", name, new[name], options["pypi_mirror"]) for name in new]
    for spec in map(extra_packages.strip_hashes, [*drift.extras, *drift.additions]):
        if distributions.parse_name(spec) in pins:
            continue
        downloads.append(Download("wheel", spec, source=options["pypi_mirror"]))
    return downloads


def _list_steps(variables: TorchVariables, machine: Machine, drift: Drift) -> list[Step]:
    venv, files = variables["venv"], variables["files"]
    python = f"with Python {variables['python']}"
    if _find_python_to_download(machine, venv, variables["python"]):
        is_old = old_python.is_needed(variables["python"])
        python += ", from conda-forge" if is_old else ", which uv downloads"
    installs, sources, removals = [], [], []
    for name, (old, new) in drift.packages.items():
        if new:
            installs.append(steps.format_change(name, old, new))
            sources.append(files[name]["source"] if name in files else variables["index_url"])
        else:
            removals.append(f"{name} {old}")
    origin = "from " + " and ".join(dict.fromkeys(source or "PyPI" for source in sources))
    added = list(map(extra_packages.strip_hashes, drift.additions))
    stays = "" if "torch" in drift.packages else "; torch stays as it is"
    return steps.drop_empty(
        Step("torch", "create", [venv] if drift.create else [], python),
        *(_list_layer_steps(variables, machine) if drift.changes_layer else []),
        Step("torch", "finish", ["an install that was cut short"] if drift.is_cut_short else []),
        Step("torch", "install", installs, origin),
        Step("torch", "install", drift.extras),
        Step("torch", "add", added, f"to {venv}{stays}"),
        Step("torch", "remove", removals, "it is not of this set"),
        Step("torch", "remove", drift.unasked, "nothing asks for them any more"),
        *_list_repairs(drift),
        Step("torch", "write", drift.files, f"in {venv}"),
        *steps.list_cudnn_link_steps("torch", machine.get_venv_state(venv)),
    )


def _list_layer_steps(variables: TorchVariables, machine: Machine) -> list[Step]:
    state = machine.get_venv_state(variables["venv"])
    image = next(
        (
            each
            for each in machine.facts.get("images", [])
            if each["python"] == variables.get("image")
        ),
        None,
    )
    if image is None:
        return [Step("torch", "stop using", [f"the packages of {state['layer']['python']}"])]
    there, before = image["packages"], state.get("packages", {})
    names = [name for name, version in variables["packages"].items() if there.get(name) == version]
    names += (
        [name for name in state["layer"]["names"] if before[name] != there.get(name)]
        if "layer" in state
        else []
    )
    used = [
        f"{name} {there.get(name, 'gone')}"
        if before.get(name) in (None, there.get(name))
        else steps.format_change(name, before[name], there.get(name, "gone"))
        for name in dict.fromkeys(names)
    ]
    note = f"of {image['python']}, which stays as it is; --fresh installs a new torch"
    return [Step("torch", "use", used, note)]


def _list_repairs(drift: Drift) -> list[Step]:
    def name_files(paths: list[str]) -> str:
        return ", ".join(shorten([path.rpartition("site-packages/")[2] for path in paths], 3))

    broken = drift.damage["broken"].items()
    edited = [path for paths in drift.damage["edited"].values() for path in paths]
    return [
        *(
            Step("torch", "repair", [name], f"missing or replaced: {name_files(paths) or 'all'}")
            for name, paths in broken
            if name not in drift.packages
        ),
        Step(
            "torch",
            "try edits",
            [name_files(edited)] if edited else [],
            "one stays if its package imports, and else is saved and replaced",
        ),
    ]
