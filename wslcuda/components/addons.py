"""Plan each compiled add-on: a prebuilt wheel, the wheel of an earlier build, or a build."""

from dataclasses import dataclass
from typing import NamedTuple

from wslcuda.components import locked_addons, python_headers
from wslcuda.components.base import DesiredState
from wslcuda.hosts.link import Link
from wslcuda.results import Step
from wslcuda.solve import prebuilt
from wslcuda.target import Problem
from wslcuda.target.addons import (
    addon_notes,
    builder,
    folders,
    inspection,
    jobs,
    known,
    labels,
    listing,
    source_tree,
    wheel_store,
)
from wslcuda.target.addons.addon_options import Prebuilt
from wslcuda.target.base import distributions, user_files
from wslcuda.target.base.system import parse_version
from wslcuda.target.envs import resolution_note
from wslcuda.target.envs.venv_state import Drift


class AddonPlan(NamedTuple):
    steps: list[Step]
    warnings: list[str]
    prebuilt: dict[str, Prebuilt]
    """The wheels of a lock's add-ons, and of installed ones that have to follow torch."""


@dataclass(frozen=True)
class _Source:
    name: str
    title: str
    key: str | None = None
    """What the store knows it by. A URL's is not known before the download."""
    compiled_files: int = 0
    needs_nvcc: bool = True
    folder: str | None = None


def plan(goal: DesiredState, drift: Drift, link: Link) -> AddonPlan:
    """Return the steps, or refuse a build that cannot succeed."""
    solved = goal.solution.resolution
    following, warnings = _find_following_wheels(goal, drift, link)
    wheels = following | (solved.prebuilt if solved else {})
    steps = [
        Step(
            "torch",
            "install",
            [f"{name} {wheel['version']}"],
            _add_reason(f"prebuilt, from {prebuilt.describe_host(wheel)}", drift, name),
        )
        for name, wheel in wheels.items()
    ]
    sources = [source for source in _list_sources(goal, drift, link) if source.name not in wheels]
    _require_locked_sources(goal, sources)
    for source, is_stored in zip(sources, _list_stored(goal, sources, link), strict=True):
        if is_stored:
            action, note = "install", "from an earlier build for this torch"
        else:
            warnings += _require_buildable(goal, source, link)
            action, note = "build", _describe_build(goal, source, link)
        steps.append(Step("torch", action, [source.title], _add_reason(note, drift, source.name)))
    return AddonPlan(steps, warnings, following)


def _find_following_wheels(
    goal: DesiredState, drift: Drift, link: Link
) -> tuple[dict[str, Prebuilt], list[str]]:
    if link.is_replay:
        return {}, []
    finder = prebuilt.Finder(
        goal.request, goal.machine, lambda urls: link.call(listing.fetch_all, urls=urls)
    )
    lock = goal.request.lock
    wheels: dict[str, Prebuilt] = {}
    for name, version in (_list_stale_releases(goal, drift) | _list_locked(goal, drift)).items():
        if not (lock and name in lock.addons):
            wheel = finder.find_wheel(name, version, goal.stack)
        elif lock.addons[name].host:
            wheel = locked_addons.find_wheel(goal, name, lock.addons[name], version, finder)
        else:
            continue
        wheels |= {name: wheel} if wheel else {}
    return wheels, finder.warn_of_failures()


def _list_locked(goal: DesiredState, drift: Drift) -> dict[str, str]:
    """List the lock's add-ons that this run has to bring."""
    sources = locked_addons.list_sources(goal.request.lock) if goal.request.lock else {}
    installed = goal.machine.get_venv_state(str(goal.stack.venv)).get("packages", {})
    return {
        name: version
        for name, version in sources.items()
        if name in drift.addons or not resolution_note.meets(installed.get(name, ""), version)
    }


def _require_locked_sources(goal: DesiredState, sources: list[_Source]) -> None:
    locked = goal.request.lock.addons if goal.request.lock else {}
    differing = [
        f"The source of {source.title} is not the one that was locked."
        for source in sources
        if source.name in locked and source.key not in (None, locked[source.name].source)
    ]
    if differing:
        raise Problem("lock-differs", "the lock file is of another source", differing)


def _list_stale_releases(goal: DesiredState, drift: Drift) -> dict[str, str]:
    """List the stale add-ons from an index that stay at their version."""
    state, solved = goal.machine.get_venv_state(str(goal.stack.venv)), goal.solution.resolution
    return {
        name: labels.strip_label(state["packages"][name])
        for name in drift.addons
        if name in state.get("addons", {})
        and state["addons"][name]["origin"] == "index"
        and not (solved and name in solved.sources)
    }


def _list_sources(goal: DesiredState, drift: Drift, link: Link) -> list[_Source]:
    """List the add-ons that come as source. An unknown archive is read only after consent."""
    builds = {name: goal.stack.resolved[name] for name in goal.stack.builds}
    planned = {n: v for n, v in (builds | _list_locked(goal, drift)).items() if n in known.ADDONS}
    sources = {
        name: _Source(
            name, f"{name} {version}", f"{name}=={version}", 0, known.get(name, version).has_kernels
        )
        for name, version in (_list_stale_releases(goal, drift) | planned).items()
    }
    noted = goal.machine.get_venv_state(str(goal.stack.venv)).get("addons", {})
    stale = {noted[name]["spec_hash"]: name for name in drift.addons if name in noted}
    for spec in goal.constraints.additions:
        stale_name = stale.get(addon_notes.hash_spec(spec))
        is_due = "://" in spec and (stale_name or spec in drift.additions)
        if source := _read_spec(goal, spec, stale_name, link) if is_due else None:
            sources[source.name] = source
    return [*sources.values(), *(_Source(n, n) for n in drift.addons if n not in sources)]


def _read_spec(goal: DesiredState, spec: str, stale_name: str | None, link: Link) -> _Source | None:
    path = folders.parse_path(spec)
    if path and not link.is_replay:
        facts = link.call(source_tree.observe_folder, spec=spec, user=goal.machine.owner.name)
        if facts:
            name = stale_name or facts["name"] or path.rpartition("/")[2]
            key = None if spec.startswith("-e ") else facts["source"]
            title = f"{name} from {path}"
            return _Source(name, title, key, facts["compiled_files"], facts["needs_nvcc"], path)
    named = distributions.parse_name(spec) or known.find_by_url(spec)
    if path or ".whl" in spec or named is None or named not in known.ADDONS:
        return None
    return _Source(named, named, needs_nvcc=known.get(named).has_kernels)


def _list_stored(goal: DesiredState, sources: list[_Source], link: Link) -> list[bool]:
    if link.is_replay or goal.request.build == "always" or not any(each.key for each in sources):
        return [False] * len(sources)
    wanted: list[wheel_store.Settings] = [
        {
            "source": source.key or "",
            "torch": goal.stack.packages["torch"],
            "cuda": str(goal.stack.cuda),
            "python": str(goal.stack.python),
            "arch_list": goal.solution.arch_list,
        }
        for source in sources
    ]
    places = [source.folder for source in sources]
    return link.call(
        wheel_store.list_stored, wanted=wanted, folders=places, user=goal.machine.owner.name
    )


def _require_buildable(goal: DesiredState, source: _Source, link: Link) -> list[str]:
    name, request = source.name, goal.request
    if not source.key:  # The solver has seen to those whose version is known.
        prebuilt.require_supported({name: None}, goal.solution.arch_list, request)
    if request.build == "never":
        raise Problem(
            "no-prebuilt-wheel",
            f"{name} has to be built, and --build is never",
            [f"No prebuilt wheel fits torch {goal.stack.packages['torch']}."],
            hint=f"To build it, run: {request.format_command(build='auto')}",
        )
    version = (source.key or "").partition("==")[2]
    last, python = known.get(name).last_python, str(goal.stack.python)
    if version and last and parse_version(python) > parse_version(last):
        command = request.format_command(python=last, venv=f"{goal.stack.venv}-{last}")
        message = f"{source.title} has to be built, and its setup.py fails on Python {python}"
        raise Problem("other-python", message, hint=f"Try: {command}")
    if version and not known.get(name, version).is_on_pypi:
        raise Problem(
            "no-prebuilt-wheel",
            f"no prebuilt wheel of {source.title} fits torch {goal.stack.packages['torch']}",
            ["PyPI has no source from which it can be built."],
            hint=f"To build it, ask for '{prebuilt.format_repository(name, version)}'.",
        )
    if (
        goal.machine.owner.name == "root"
        and request.user
        and (not link.greeting.get("is_root") or (link.is_local and user_files.is_under_sudo()))
    ):
        raise builder.build_root_problem(name)
    if source.needs_nvcc and not goal.will_have_nvcc:
        raise builder.build_toolkit_problem(name)
    if python_headers.lacks_headers(goal) and goal.constraints.no_build_deps:
        return [f"{name} needs Python's headers to build, which --no-build-deps leaves out."]
    return []


def _describe_build(goal: DesiredState, source: _Source, link: Link) -> str:
    arch_list = goal.solution.arch_list
    note = f"for {inspection.format_gpus(arch_list)}" if arch_list else "from source"
    if link.is_replay:
        return note
    count = jobs.count(source.name, link.call(jobs.observe))
    minutes = jobs.estimate_minutes(source.name, source.compiled_files, len(arch_list), count)
    time = f"{minutes} min" if minutes < 100 else f"{round(minutes / 60)} hours"
    return f"{note}, roughly {time} with {count} job{'s' if count > 1 else ''}"


def _add_reason(note: str, drift: Drift, name: str) -> str:
    return f"{note}; {drift.addons[name]}" if name in drift.addons else note
