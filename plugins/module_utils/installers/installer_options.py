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
