"""Gather what helps to explain a log on this machine: its environment, and the way to PyPI."""

import contextlib
import os
import threading
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from wslcuda import nearest
from wslcuda.diagnosis import explaining, fixes, parties, pasting
from wslcuda.diagnosis.explaining import Explanation
from wslcuda.diagnosis.surroundings import Surroundings
from wslcuda.results import UsageError
from wslcuda.settings.request import Request
from wslcuda.target import Problem
from wslcuda.target.base import distributions, system
from wslcuda.target.envs import venv_state
from wslcuda.target.envs.states import VenvState
from wslcuda.target.state import record
from wslcuda.target.toolchain import store

if TYPE_CHECKING:
    from wslcuda.solve.joint.releases import PackageIndex

# After that, the answer is the one that needs no index.
_PATIENCE_S = 15


def explain(text: str, around: Surroundings) -> Explanation:
    """Explain a log. An index that is slow or silent costs some seconds, and never more."""
    explaining.require_short(text)
    answers: list[Explanation] = []
    asking = threading.Thread(
        target=lambda: answers.append(explaining.explain(text, around)), daemon=True
    )
    asking.start()
    asking.join(_PATIENCE_S)
    return (
        answers[0]
        if answers
        else explaining.explain(text, replace(around, open_index=lambda: None))
    )


def find_place(text: str, path: str | None) -> nearest.Place | None:
    """Return the project that a log is of: the named one, or else the nearest or the log's own."""
    place = nearest.find(os.path.expanduser(path or "."))
    python = None if path else parties.find_interpreter(" ".join(pasting.shorten(text).split()))
    if python is None:
        return place
    venv = os.path.expanduser(python.venv or "/")
    own = (each for each in (place, nearest.find(os.path.dirname(venv))) if each)
    return next(
        (each for each in own if os.path.realpath(each.venv) == os.path.realpath(venv)), None
    )


def observe(request: Request, place: nearest.Place | None) -> Surroundings:
    around = Surroundings(cache(lambda: _open_index(request, place)))
    state = venv_state.observe(place.venv) if place else None
    if not (place and state and state["state"] == "venv"):
        return around

    @cache
    def map_owners() -> dict[str, str]:
        from wslcuda.target.checks import project_checks

        return project_checks.map_owners(place.venv)

    def find_owner(module: str) -> str | None:
        parts = module.split(".")
        return map_owners().get(".".join(parts[:2])) or map_owners().get(parts[0])

    return replace(
        around,
        venv=place.venv,
        project=os.path.relpath(place.folder) if place.is_whole_project else None,
        python=state["python"],
        versions=state["packages"],
        find_owner=find_owner,
        format_up=lambda specs: format_up(request, place, state, specs),
        is_wsl=bool(system.observe()["wsl"]),
    )


def format_up(
    request: Request, place: nearest.Place, state: VenvState, specs: tuple[str, ...]
) -> fixes.UpCommand:
    """Return the `up` that adds these, and changes nothing else about the environment."""
    note = state.get("resolution")
    is_rootless = (state.get("toolkit") or "").startswith(
        store.get_root(system.find_owner()["home"])
    )
    settings: dict[str, object] = {
        "path": place.folder if place.is_whole_project else None,
        "venv": None
        if place.is_whole_project and place.venv == place.folder + "/.venv"
        else place.venv,
        "no_system": not (is_rootless or place.is_whole_project) or None,
        "with_": specs or None,
        "relax": bool(note and note["relaxed"]) or _moves_a_pin(place, state, specs) or None,
    }
    return fixes.build_up(request, settings)


def _moves_a_pin(place: nearest.Place, state: VenvState, specs: tuple[str, ...]) -> bool:
    from wslcuda.inputs import project
    from wslcuda.inputs import specs as specifiers
    from wslcuda.inputs.declared import Line

    files = (
        state["resolution"].get("asked", {}).get("requirement", []) if "resolution" in state else []
    )
    wanted = [Line(spec, "--with", distributions.parse_name(spec)) for spec in specs]
    with contextlib.suppress(UsageError, Problem):
        if wanted and place.is_whole_project:
            return any(
                line.name == other.name
                and line.is_from_index
                and specifiers.contradict(line, other)
                for line in project.read(Request(path=place.folder, requirement=tuple(files))).lines
                for other in wanted
            )
    return False


def _open_index(request: Request, place: nearest.Place | None) -> "PackageIndex | None":
    from wslcuda.catalog import wheel_names
    from wslcuda.hosts.in_process import InProcessLink
    from wslcuda.settings import networks
    from wslcuda.solve.joint import uv
    from wslcuda.solve.joint.releases import PackageIndex

    if request.offline:
        return None
    link = InProcessLink("localhost", {})
    link.network = networks.build_local_network(request).encode()
    earlier = record.read(system.find_owner()).get("mirrors", {}).get("pypi_mirror")
    named = request.pypi_mirror or (None if "pypi_mirror" in request.forgotten else earlier)
    with contextlib.suppress(Problem):
        url = uv.find_default_index(link, named, place.venv if place else "")
        return PackageIndex(link, url, wheel_names.TAGS["linux-x86_64"])
    return None
