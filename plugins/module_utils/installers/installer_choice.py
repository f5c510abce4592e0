"""Which installer fills an environment, and with which Python it starts."""

from typing import Optional, Union

from ..base import system
from ..base.problem import Json, Problem
from . import pythons, uv_download
from .pip import Pip
from .uv import Uv

Installer = Union[Uv, Pip]


def uses_pip(wanted: Json, home: str) -> bool:
    """The pinned uv is Linux's, so elsewhere pip steps in for one that does not run."""
    if wanted.get("installer") or system.IS_LINUX:
        return wanted.get("installer") == "pip"
    return uv_download.find(home, wanted["uv"]) is None


def choose(wanted: Json, home: str) -> Installer:
    if uses_pip(wanted, home):
        return Pip(wanted)
    return Uv(uv_download.ensure(home, wanted["uv"], wanted["pypi_mirror"]), wanted)


def resolve_python(python: str, is_pip: bool) -> str:
    """A path, or a version that uv has to provide."""
    found: Optional[str] = python if "/" in python else pythons.find_system_python(python)
    if found is None and is_pip:
        hint = "Install it, or name one that is here with --python."
        raise Problem(
            "no-such-python", f"there is no Python {python}, and pip fetches none", hint=hint
        )
    return found or python
