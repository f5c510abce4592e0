"""Plan what a project's packages bring with them: indexes, builds and the system's libraries."""

from typing import cast

from wslcuda.components import steps
from wslcuda.components.base import DesiredState
from wslcuda.inputs.declared import FileIndex, Line
from wslcuda.results import Step
from wslcuda.solve import needs
from wslcuda.target.addons import known
from wslcuda.target.addons.addon_options import Addons, Prebuilt
from wslcuda.target.base import distributions
from wslcuda.target.envs.venv_options import Resolution


def build_resolution(goal: DesiredState) -> Resolution:
    """Return the role's variable. Only the keys that say something are in it."""
    declared, solved = goal.constraints.declared, goal.solution.resolution
    if not (declared.lines or declared.files):
        return {}
    from wslcuda.solve.joint.uv import build_sources

    lines = [line for line in declared.lines if line.text in goal.constraints.additions]
    resolution = cast(Resolution, build_sources(declared))
    more: Resolution = {
        "indexes": [*_list_torch_index(goal), *resolution.get("indexes", [])],
        "without_dependencies": [line.text for line in lines if line.is_expanded],
        "origins": _list_ties(goal) | (solved.origins if solved else {}),
        "hashed": solved.hashed if solved and solved.pins else _list_hashed(goal),
    }
    if solved:
        more |= {"pins": solved.pins, "constraints": solved.constraints, "note": solved.note}
    if solved and goal.stack.as_of:
        resolution["as_of"], resolution["undated"] = goal.stack.as_of, solved.undated
    return resolution | cast(Resolution, {key: value for key, value in more.items() if value})


def _list_applying(goal: DesiredState) -> list[Line]:
    from wslcuda.inputs import specs

    python, system = goal.stack.python or "3.12", goal.machine.system
    lines = (line for line in goal.constraints.declared.lines if line.is_from_index)
    return [line for line in lines if specs.applies(line, python, system)]


def _list_ties(goal: DesiredState) -> dict[str, str]:
    lines = (line for line in _list_applying(goal) if line.name not in goal.stack.packages)
    return {str(line.name): line.index for line in lines if line.index}


def _list_hashed(goal: DesiredState) -> dict[str, str]:
    """Return the hashed lines of what the stack itself installs, where uv has not been asked."""
    from wslcuda.inputs import specs

    tools = {distributions.parse_name(extra) for extra in goal.solution.extras}
    return {
        str(line.name): line.text
        for line in _list_applying(goal)
        if line.hashes and (line.name in tools or specs.is_met_by(line, goal.stack.packages))
    }


def build_addons(goal: DesiredState, following: dict[str, Prebuilt] | None = None) -> Addons:
    """Return the role's variable. `following` has the wheels that no resolver was asked for."""
    solved, addons = goal.solution.resolution, Addons()
    if goal.request.build not in (None, "auto"):
        addons["build"] = str(goal.request.build)
    if solved and solved.sources:
        addons["sources"] = solved.sources
    if goal.request.lock and goal.request.lock.addons:
        from wslcuda.components import locked_addons

        addons["sources"] = locked_addons.list_sources(goal.request.lock)
    if wheels := (following or {}) | (solved.prebuilt if solved else {}):
        addons["prebuilt"] = wheels
    return addons


def list_steps(goal: DesiredState) -> list[Step]:
    indexes = list_index_steps("torch", goal.constraints.declared.indexes)
    note = "from source, which runs their code"
    if any(index.is_waiting for index in goal.constraints.declared.indexes):
        note += ", unless the project's index has wheels"
    unknown = (name for name in goal.stack.builds if name not in known.ADDONS)
    builds = [f"{name} {goal.stack.resolved[name]}" for name in unknown]
    retried = ["a build that turns out to need nvcc"] if may_add_toolkit(goal) else []
    return steps.drop_empty(
        *indexes,
        Step("torch", "build", builds, note),
        Step("torch", "retry", retried, "with a toolkit in your home"),
    )


def may_add_toolkit(goal: DesiredState) -> bool:
    is_open = goal.constraints.on_demand and goal.request.toolkit != "never"
    return (
        is_open
        and not goal.will_have_nvcc
        and (needs.has_unread_builds(goal.solution) or bool(build_addons(goal)))
    )


def list_index_steps(role: str, indexes: list[FileIndex]) -> list[Step]:
    places = {
        "extra": "before PyPI",
        "default": "in place of PyPI",
        "flat": "beside PyPI",
        "explicit": "for the packages that are tied to it",
    }
    return [
        Step(role, "use index", [index.url], f"{places[index.kind]}, as {index.source} says")
        for index in indexes
    ]


def warn_of_libraries(goal: DesiredState) -> list[str]:
    """Name those of them that this run is not going to install."""
    missing = needs.list_missing_libraries(goal.solution, goal.machine)
    leaves_apt = goal.constraints.no_system and not goal.uses_apt_on_demand
    if not (missing and (leaves_apt or goal.constraints.no_build_deps)):
        return []
    line = "sudo apt-get install " + " ".join(missing)
    return [f"{'; '.join(missing.values())}. Run this, or send it to your admin: {line}"]


def _list_torch_index(goal: DesiredState) -> list[str]:
    """List torch's own index, if a line such as xformers==0.0.22+cu118 can come only from there."""
    unresolved = goal.solution.resolution.unresolved if goal.solution.resolution else []
    is_needed = any(line.is_from_index and "+cu" in line.text for line in unresolved)
    return [goal.stack.index_url] if is_needed and goal.stack.index_url else []
