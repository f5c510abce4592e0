"""Declare what the installers are told: where packages come from, and which wheels to take."""

from typing import Dict, List, Optional

from ..base.typed import TypedDict

# Set for wslcuda's own pip, which may replace the torch that the environment's guard holds.
UNGUARDED = "_WSLCUDA_UNGUARDED"


class InstallerOptions(TypedDict):
    installer: Optional[str]  # "uv" or "pip".
    uv: Optional[str]  # The path of a uv to prefer.
    pypi_mirror: Optional[str]
    python_mirror: Optional[str]


class WheelFile(TypedDict):
    source: str  # A file on the host, or a URL.
    version: str


class LockedWheel(TypedDict):
    version: str
    sha256: List[str]


class Sources(TypedDict, total=False):
    """These say where the further packages come from, and which of their versions count."""

    # These come before PyPI, and a package is only taken from the first that has it.
    indexes: List[str]
    is_lenient: bool  # Whether, as for pip, the next index may give a version that one lacks.
    without_pypi: bool
    find_links: List[str]
    as_of: Optional[str]  # No upload after that day counts, but for the packages in `undated`.
    undated: List[str]
    allows_prereleases: bool
    no_binary: List[str]
    only_binary: List[str]
    overrides: List[str]
    config_settings: Dict[str, List[str]]


def build_uv_options(program: Optional[str], pypi_mirror: Optional[str]) -> InstallerOptions:
    return {"installer": "uv", "uv": program, "pypi_mirror": pypi_mirror, "python_mirror": None}
