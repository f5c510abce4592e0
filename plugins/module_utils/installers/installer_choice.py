"""Choose the installer that fills an environment, and the Python that it starts with."""

from typing import Optional, Union

from ..base import system
from ..base.problem import Problem
from . import pythons, uv_download
from .installer_options import InstallerOptions
from .pip import Pip
from .uv import Uv

Installer = Union[Uv, Pip]


def uses_pip(options: InstallerOptions, home: str) -> bool:
    """Tell whether pip installs. The pinned uv is Linux's, so elsewhere pip is the fallback."""
    if options["installer"] or system.IS_LINUX:
        return options["installer"] == "pip"
    return uv_download.find(home, options["uv"]) is None


def choose(venv: str, options: InstallerOptions, home: str) -> Installer:
    if uses_pip(options, home):
        return Pip(venv, options["pypi_mirror"])
    return Uv(uv_download.ensure(home, options["uv"], options["pypi_mirror"]), venv, options)


def resolve_python(python: str, is_pip: bool) -> str:
    """Return the Python's path, or its version if uv has to download it."""
    path: Optional[str] = python if "/" in python else pythons.find_system_python(python)
    if path is None and is_pip:
        hint = "Install it, or name an installed Python with --python."
        raise Problem(
            "no-such-python", f"there is no Python {python}, and pip fetches none", hint=hint
        )
    return path or python
