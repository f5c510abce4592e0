"""Constrain the stack to the torch and the Python that a uv project has locked."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wslcuda.catalog import cuda, torch
from wslcuda.machine.model import Machine
from wslcuda.settings.request import Request
from wslcuda.solve import fit
from wslcuda.solve.constraints import Constraints
from wslcuda.target.base import files, layout, user_files


@dataclass(frozen=True)
class Project:
    folder: str
    python: str | None
    torches: dict[str, list[str]]
    """Each locked version's wheels. A lock may have one version for each platform."""


def find(start: Path) -> Project | None:
    """Return the project that `start` is in, as uv looks for it, if that has locked a torch."""
    folder = user_files.call(_find_folder, start)
    torches = _parse_torches(_read(f"{folder}/uv.lock")) if folder else None
    if not torches:
        return None
    texts = (_read(f"{folder}/{name}") for name in (".python-version", ".venv/pyvenv.cfg"))
    python = re.search(r"(?m)^(?:version\w* *= *|cpython[-@])?(3\.\d+)", "\n".join(texts))
    return Project(layout.to_slashes(str(folder)), python[1] if python else None, torches)


def add_project(
    constraints: Constraints, request: Request, machine: Machine, project: Project
) -> Constraints:
    """Add the project's pins, unless the request is for another environment or other files."""
    project_venv = project.folder + "/.venv"
    is_elsewhere = request.venv and machine.resolve_in_home(request.venv) != project_venv
    has_other_files = request.with_ or request.requirement or request.wheel or request.locked
    if is_elsewhere or has_other_files or request.conda:
        return constraints
    constraints = replace(constraints, uv_project=project.folder)
    constraints = constraints.pin("python", constraints.python or project.python, project.folder)
    if request.torch or request.nightly or request.upgrade:
        return constraints
    version, source = _choose_version(project, machine), project.folder + "/uv.lock"
    own_series = _find_series(version, machine)
    series = cuda.narrow(constraints.cuda, own_series)
    if own_series and series == own_series:
        constraints = replace(constraints, sync_command=_format_sync(request, project, version))
    constraints = constraints.pin("torch", torch.strip_variant(version), source)
    return constraints.pin("cuda", series, source)


def _format_sync(request: Request, project: Project, version: str) -> str:
    from wslcuda.inputs import pyproject_toml

    path = project.folder + "/pyproject.toml"
    pyproject = pyproject_toml.parse(path, _read(path))
    is_here = layout.make_absolute(".").startswith(project.folder)
    words = ["uv", "sync"] if is_here else ["uv", "sync", "--project", project.folder]
    return shlex.join(
        [*words, *pyproject.list_sync_flags(version.partition("+")[2], request.extra)]
    )


def _choose_version(project: Project, machine: Machine) -> str:
    """Take the locked version that has a wheel for this platform, and of those a CUDA build."""
    from wslcuda.catalog import wheel_names

    tag = wheel_names.TAGS.get(machine.system.platform, "(?!)")

    def rank(version: str) -> tuple[bool, ...]:
        has_wheel = any(re.search(tag, url) for url in project.torches[version])
        return has_wheel, *build_ranking(machine)(version)

    return max(project.torches, key=rank)


def build_ranking(machine: Machine) -> Callable[[str], tuple[bool, ...]]:
    """Return the key that puts last the locked torch which runs here, or else a CUDA build."""
    return lambda version: (
        bool(_find_series(version, machine)),
        "+cu" in version,
        "+cpu" not in version,
    )


def _find_series(version: str, machine: Machine) -> str | None:
    """Return the locked build's own CUDA, if that runs here."""
    for build in torch.load_builds(machine.system.platform):
        is_locked = build.torch == version if "+" in version else build.pypi
        if (
            is_locked
            and build.cuda
            and torch.is_match(build.torch, version)
            and not fit.find_unsupported_gpu(build.kernels, machine)
            and fit.is_driver_enough(build.cuda, machine)
        ):
            return build.cuda
    return None


def _parse_torches(lock: str) -> dict[str, list[str]]:
    # Only torch's entries are parsed, because a whole lock takes most of a second.
    entries = re.findall(r'(?ms)^name = "torch"\r?$.*?(?=^\[|\Z)', lock)
    if not entries:
        return {}
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return {
            package["version"]: [wheel.get("url", "") for wheel in package.get("wheels", [])]
            for package in map(tomllib.loads, entries)
            if re.fullmatch(r"\d[\w.]*(\+cu\d+|\+cpu)?", package["version"])
        }
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError, RecursionError):
        return {}  # uv itself will say what is wrong with it.


def _find_folder(start: Path) -> str | None:
    for folder in (start, *start.parents):
        if os.path.exists(folder / "pyproject.toml"):
            return str(folder)
    return None


def _read(path: str) -> str:
    return (user_files.read_optional(path, files.MAX_BYTES) or b"").decode("utf-8-sig", "replace")
