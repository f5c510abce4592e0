"""The torch that a uv project has locked."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from wslcuda.target.base import files, layout, user_files


@dataclass(frozen=True)
class Project:
    folder: str
    python: str | None
    torches: dict[str, list[str]]
    """Each locked version's wheels. A lock may have one version for each platform."""


def find(start: Path) -> Project | None:
    """The project that `start` is in, as uv looks for it, if that has locked a torch."""
    folder = user_files.call(_find_folder, start)
    lock = _read(f"{folder}/uv.lock") if folder else None
    # Only those entries: a whole lock takes most of a second to parse.
    entries = re.findall(r'(?ms)^name = "torch"\r?$.*?(?=^\[|\Z)', lock or "")
    if not entries:
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        packages = [tomllib.loads(each) for each in entries]
        torches = {
            each["version"]: [wheel.get("url", "") for wheel in each.get("wheels", [])]
            for each in packages
            if re.fullmatch(r"\d[\w.]*(\+cu\d+|\+cpu)?", each["version"])
        }
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError, RecursionError):
        return None  # uv itself will say what is wrong with it.
    told = (_read(f"{folder}/{name}") for name in (".python-version", ".venv/pyvenv.cfg"))
    python = re.search(r"(?m)^(?:version\w* *= *|cpython[-@])?(3\.\d+)", "\n".join(told))
    return (
        Project(layout.to_slashes(str(folder)), python and python[1], torches) if torches else None
    )


def _find_folder(start: Path) -> str | None:
    folders = (each for each in (start, *start.parents) if os.path.exists(each / "pyproject.toml"))
    return next(map(str, folders), None)


def _read(path: str) -> str:
    return (user_files.read_optional(path, files.MAX_BYTES) or b"").decode(errors="replace")
