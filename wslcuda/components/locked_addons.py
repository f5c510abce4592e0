"""Write an environment's add-ons into a lock, and find them again from one."""

import re

import msgspec

from wslcuda import lockfile
from wslcuda.components.base import DesiredState
from wslcuda.lockfile import Addon, Lock, Wheel
from wslcuda.solve.prebuilt import Finder
from wslcuda.target import Problem
from wslcuda.target.addons import addon_notes, builder, hosts, known, labels
from wslcuda.target.addons.addon_options import AddonState, Prebuilt
from wslcuda.target.installers import wheel_names

_SHA256 = re.compile(r"[0-9a-f]{64}")


def describe(goal: DesiredState, wheels: dict[str, Wheel]) -> dict[str, Addon]:
    """Return those that are installed and stay, and those that `up` would bring."""
    solved, arch_list = goal.solution.resolution, goal.solution.arch_list
    addons = {
        name: _convert(state)
        for name, state in _list_staying(goal).items()
        if state["origin"] != "index" or name in wheels or not known.get(name).is_on_pypi
    }
    for name, version in solved.sources.items() if solved else ():
        if solved and (wheel := solved.prebuilt.get(name)):
            file = wheel_names.parse_file_name(wheel["url"])
            source = wheel["sha256"] or ""
            addons[name] = Addon(origin="index", source=source, host=wheel["host"], file=file)
        elif name in wheels:
            variables = builder.list_usual_switches(name, arch_list)
            addons[name] = Addon(
                origin="index",
                source=f"{name}=={version}",
                arch_list=arch_list,
                variables=variables,
            )
    return dict(sorted(addons.items()))


def pin_absent(addons: dict[str, Addon], wheels: dict[str, Wheel]) -> dict[str, Wheel]:
    """Return the version and hash of each prebuilt one that PyPI lacks. All need a hash."""
    pinned = {}
    for name, addon in addons.items():
        if addon.host and not _SHA256.fullmatch(addon.source):
            message = f"the host of the prebuilt {name} gives no sha256"
            raise Problem("wrong-hash", message, hint="Run wslcuda up first, which computes it.")
        if addon.host and name not in wheels and (file := labels.parse(addon.file)):
            pinned[name] = Wheel(labels.strip_label(file.version), [addon.source])
    return pinned


def covers(goal: DesiredState, spec: str) -> bool:
    """Tell whether a lock can record this name, folder or URL as an add-on."""
    noted, solved = _list_staying(goal), goal.solution.resolution
    names = {*noted, *(solved.prebuilt if solved else ())}
    hashes = (state["spec_hash"] for state in noted.values())
    return spec in names or addon_notes.hash_spec(spec) in hashes


def list_sources(lock: Lock) -> dict[str, str]:
    """Return the version of each that is not to be installed as PyPI's wheel."""
    return {
        name: lock.wheels[name].version
        for name, addon in lock.addons.items()
        if addon.origin == "index" and addon.host != hosts.PROJECT
    }


def find_wheel(
    goal: DesiredState, name: str, addon: Addon, version: str, finder: Finder
) -> Prebuilt:
    """Return the very file that was locked, at whichever host has it now."""
    for wheel in finder.list_wheels(name, version, goal.stack):
        is_same = wheel_names.parse_file_name(wheel["url"]) == addon.file
        if is_same and _SHA256.fullmatch(addon.source):
            return {**wheel, "sha256": addon.source}
    message = f"no host has the locked {addon.file}"
    raise Problem("lock-expired", message, finder.warn_of_failures(), lockfile.RELOCK)


def _convert(state: AddonState) -> Addon:
    variables = {key: text for key, text in state["variables"].items() if "/" not in text}
    return msgspec.convert({**state, "variables": variables}, Addon)


def _list_staying(goal: DesiredState) -> dict[str, AddonState]:
    noted = goal.machine.get_venv_state(goal.stack.venv or "").get("addons", {})
    torch = goal.stack.packages.get("torch")
    return {name: state for name, state in noted.items() if state["torch"] == torch}
