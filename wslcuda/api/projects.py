"""Give each verb the project that it stands in, unless its settings name another place."""

import os
from collections.abc import Mapping

from wslcuda import nearest
from wslcuda.results import UsageError
from wslcuda.settings.sources import Config

Settings = dict[str, object]
_ELSEWHERE = ("host", "inventory", "user", "from_")
_PLACES = ("venv", "conda", "libtorch", "bundle")


def add_path(settings: Mapping[str, object], config: Config, has_venv: bool = True) -> Settings:
    """For the verbs that install. Without `has_venv`, the verb takes no environment."""
    is_machines = (
        str(settings.get("torch") or "").lower() == "none" or settings.get("format") == "libtorch"
    )
    is_open = not (settings.get("path") or is_machines or _names_a_place(settings, config))
    place = nearest.find() if is_open else None
    if place is None:
        return dict(settings)
    is_usual = place.venv == place.folder + "/.venv"
    if place.is_whole_project:
        venv = {"venv": place.venv} if has_venv and not is_usual else {}
        return {**settings, "path": place.folder, **venv}
    return {**settings, "venv": place.venv} if has_venv and is_usual else dict(settings)


def add_environment(settings: Mapping[str, object], config: Config, runs_it: bool) -> Settings:
    """For the verbs that take an environment: turn PATH, or the nearest project, into `venv`."""
    given = settings.get("path")
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if path and settings.get("python"):
        raise UsageError("PATH and --python each name the environment", "Give one of them.")
    if path and settings.get("venv"):
        return dict(settings)
    if path:
        venv = find_environment(path, any(map(settings.get, _ELSEWHERE)))
        return {**settings, "venv": venv, "path": None if venv == path else path}
    is_open = not (
        settings.get("python") or settings.get("cuda") or _names_a_place(settings, config)
    )
    place = nearest.find() if is_open else None
    if place and runs_it and not place.is_recorded:
        hint = f"If you trust it, name it: --venv {place.venv}"
        raise UsageError(
            f"{place.venv} is not among those that you have set up, so it is not run", hint
        )
    if place is None:
        return dict(settings)
    return {
        **settings,
        "venv": place.venv,
        "path": place.folder if place.is_whole_project else None,
    }


def find_environment(path: str, is_elsewhere: bool) -> str:
    """Return the environment of the project at `path`, which may also be an environment itself."""
    if not is_elsewhere:
        here = os.path.expanduser(path)
        if os.path.exists(here + "/pyvenv.cfg") or not os.path.isdir(here):
            return path
        if place := nearest.find(here):
            return place.venv
    return path if path.rstrip("/").endswith(".venv") else path.rstrip("/") + "/.venv"


def _names_a_place(settings: Mapping[str, object], config: Config) -> bool:
    stored = (os.environ.get("WSLCUDA_" + name.upper()) for name in (*_PLACES, "user"))
    return bool(config) or any(map(settings.get, (*_ELSEWHERE, *_PLACES))) or any(stored)
