"""What uv made of the further packages, together with the stack's torch."""

from msgspec import Struct

from wslcuda.solve.declared import Line
from wslcuda.target.addons.addon_options import Prebuilt
from wslcuda.target.envs.venv_options import ResolutionNote


class Resolution(Struct, frozen=True, kw_only=True):
    pins: dict[str, str] = {}
    """The versions to install, but for torch and its companions. Empty if all is there."""
    origins: dict[str, str] = {}
    """The index of each package that does not come from PyPI."""
    hashed: dict[str, str] = {}
    """The pin, with its hashes, of each package that has some."""
    constraints: list[str] = []
    """These hold for what the unresolved lines turn out to need."""
    undated: list[str] = []
    """The packages that the stack's date does not hold for."""
    unresolved: list[Line] = []
    """The lines that only a URL, a folder or an index of the files' own can answer."""
    sources: dict[str, str] = {}
    """The version of each package that is to come from a prebuilt wheel or from its source."""
    prebuilt: dict[str, Prebuilt] = {}
    note: ResolutionNote | None = None
    """What the environment keeps, so that the next run needs no resolver."""
