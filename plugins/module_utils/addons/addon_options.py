"""Declare what add-ons are made for, where they come from, and what is noted of each."""

from typing import Dict, List, Optional

from ..base.typed import TypedDict


class Platform(TypedDict):
    """This is all that a prebuilt wheel has to fit, but for the GPUs, which no name tells."""

    torch: str
    cuda: str  # The series that torch was built for.
    python: str
    arch: str
    glibc: Optional[str]
    is_cxx11: bool


class Prebuilt(TypedDict):
    host: str
    url: str
    version: str
    sha256: Optional[str]


class Addons(TypedDict, total=False):
    """This is the option `addons` of the module `environment`."""

    build: str  # "auto", "never" or "always".
    sources: Dict[str, str]  # The version of each package that PyPI has no wheel of.
    prebuilt: Dict[str, Prebuilt]


class Reads(TypedDict):
    """This is what a build has read."""

    files: Dict[str, str]  # Each one's sha256, by its path from the source's folder.
    variables: List[str]
    values: str  # One hash of all of theirs.


class Note(TypedDict):
    """An add-on's .dist-info holds this, so it comes and goes with the package."""

    spec: str  # What to ask for, to have it again.
    indexes: List[str]
    find_links: List[str]
    without_pypi: bool
    host: Optional[str]  # None if it was built here.
    file: str
    source: str  # The sha256 of the wheel, archive or folder, or a commit.
    torch: str
    cuda: str
    arch_list: List[str]
    variables: Dict[str, str]
    reads: Optional[Reads]


class AddonState(TypedDict):
    """This is a note without its paths and URLs, as a snapshot may hold it."""

    spec_hash: str
    origin: str  # "index", "folder" or "url".
    host: Optional[str]
    file: str
    source: str
    torch: str
    cuda: str
    arch_list: List[str]
    variables: Dict[str, str]
    is_changed: bool  # Whether its folder has been edited since.
