"""Declare what the installers are told: where packages come from, and which wheels to take."""

from typing import List, Optional

from ..base.typed import TypedDict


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

    indexes: List[str]  # A project's own, which come before PyPI.
    find_links: List[str]
    as_of: Optional[str]  # No upload after that day counts, but for the packages in `undated`.
    undated: List[str]
    allows_prereleases: bool
    no_binary: List[str]
