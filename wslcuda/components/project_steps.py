"""Plan what a project's packages bring with them: indexes, builds and the system's libraries."""

from wslcuda.components import steps
from wslcuda.components.base import Goal
from wslcuda.results import Step
from wslcuda.target.addons import known
from wslcuda.target.addons.addon_options import Addons, Prebuilt
from wslcuda.target.envs.venv_options import Resolution


def build_resolution(goal: Goal) -> Resolution:
    """Return the role's variable. Only the keys that say something are in it."""
    declared, solved = goal.constraints.declared, goal.solution.resolution
    taken = goal.constraints.additions
    resolution: Resolution = {}
    if indexes := [
        index.url for index in declared.indexes if not index.is_flat
    ] + _list_torch_index(goal):
        resolution["indexes"] = indexes
    if pages := [index.url for index in declared.indexes if index.is_flat]:
        resolution["find_links"] = pages
    if folders := [line.text for line in declared.lines if line.is_expanded and line.text in taken]:
        resolution["without_dependencies"] = folders
    if declared.no_binary:
        resolution["no_binary"] = declared.no_binary
    if declared.allows_prereleases:
        resolution["allows_prereleases"] = True
    if solved and solved.pins:
        resolution["pins"] = solved.pins
    if solved and solved.note:
        resolution["note"] = solved.note
    if solved and goal.stack.as_of:
        resolution["as_of"], resolution["undated"] = goal.stack.as_of, solved.undated
    return resolution


def build_addons(goal: Goal, following: dict[str, Prebuilt] | None = None) -> Addons:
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


def list_steps(goal: Goal) -> list[Step]:
    indexes = (
        Step("torch", "use index", [index.url], f"beside PyPI, as {index.source} says")
        for index in goal.constraints.declared.indexes
    )
    note = "from source, which runs their code"
    if goal.constraints.declared.indexes:
        note += ", unless the project's index has wheels"
    unknown = (name for name in goal.stack.builds if name not in known.ADDONS)
    builds = [f"{name} {goal.stack.resolved[name]}" for name in unknown]
    return steps.drop_empty(*indexes, Step("torch", "build", builds, note))


def list_missing_libraries(goal: Goal) -> dict[str, str]:
    """Return apt's packages that the project's need and the host lacks, each with who needs it."""
    if not (goal.machine.system.apt and goal.constraints.additions):
        return {}
    from wslcuda.catalog import packages

    installed = goal.machine.evidence["dpkg"]["installed"]
    names = {*goal.stack.resolved, *goal.stack.requested}
    has_t64 = any(name.endswith("t64") for name in installed)
    needed = {
        library.apt + ("t64" if library.has_t64 and has_t64 else ""): f"{user} needs {library.file}"
        for library in packages.load_corrections().system_libraries
        for user in library.needed_by
        if user in names
    }
    if any("git+" in spec for spec in goal.constraints.additions):
        needed["git"] = "a requirement comes from a repository"
    return {name: why for name, why in needed.items() if name not in installed}


def warn_of_libraries(goal: Goal) -> list[str]:
    """Name those of them that this run is not going to install."""
    missing = list_missing_libraries(goal)
    if not (missing and (goal.constraints.no_system or goal.constraints.no_build_deps)):
        return []
    line = "sudo apt-get install " + " ".join(missing)
    return [f"{'; '.join(missing.values())}. Run this, or send it to your admin: {line}"]


def _list_torch_index(goal: Goal) -> list[str]:
    """List torch's own index, if a line such as xformers==0.0.22+cu118 can come only from there."""
    unresolved = goal.solution.resolution.unresolved if goal.solution.resolution else []
    is_needed = any(line.is_from_index and "+cu" in line.text for line in unresolved)
    return [goal.stack.index_url] if is_needed and goal.stack.index_url else []
