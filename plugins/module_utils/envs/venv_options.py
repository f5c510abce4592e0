"""Declare what is asked of a virtual environment. The role torch documents the keys."""

from typing import Dict, List, Optional

from ..addons.addon_options import Addons
from ..base.typed import TypedDict
from ..installers.installer_options import InstallerOptions, LockedWheel, Sources, WheelFile
from ..toolchain.selection import Toolchain


class Pins(TypedDict):
    packages: Dict[str, str]  # The versions of torch and its companions.
    extras: List[str]


class _Later(TypedDict, total=False):
    origins: Dict[str, str]  # A digest of the index of each package that is not PyPI's.
    unlocked: Dict[str, str]  # The versions of the project's lock that could not be had.
    overridden: List[str]
    held_for: str  # A hash of what the files alone ask for.
    asked: Dict[str, List[str]]  # The settings that the project's next run takes over.
    held: List[Dict[str, str]]  # The bounds of our own, each with a name, a specifier and a why.


class ResolutionNote(_Later):
    """An environment keeps this of a project's solve, so that the next run needs none."""

    key: str  # A hash of what the files ask for.
    as_of: Optional[str]
    relaxed: List[Dict[str, str]]
    left_out: List[str]  # The packages that only conda has.
    names: List[str]  # Those that were installed.


class Resolution(Sources, total=False):
    pins: Dict[str, str]
    origins: Dict[str, str]  # The index of each package that is to come from no other.
    hashed: Dict[str, str]  # The pin of each package whose file has to have one of some hashes.
    constraints: List[str]  # For what a URL or a folder turns out to need.
    without_dependencies: List[str]  # The additions whose own requirements are additions too.
    prune: List[str]  # The packages to remove first.
    note: Optional[ResolutionNote]


class _Optional(TypedDict, total=False):
    resolution: Resolution
    addons: Addons
    conda_channel: Optional[str]
    wheels: Dict[str, LockedWheel]
    image: Optional[str]  # The Python whose torch it uses, in place of one of its own.
    conda_prefix: Optional[str]  # The folder of the packages that only conda has.
    variables: Dict[str, str]  # Further ones that the environment sets.
    cuda_home: Optional[str]  # By default the system's toolkit of that series.


class Contents(Pins, _Optional):
    path: str
    python: str
    index_url: Optional[str]
    cuda: Optional[str]
    arch_list: List[str]
    additions: List[str]
    files: Dict[str, WheelFile]


class Image(TypedDict):
    """This is a Python that has a CUDA build of torch, and is none of wslcuda's environments."""

    python: str
    version: str
    has_headers: bool
    packages: Dict[str, str]  # torch, its companions, and all that they need.
    requires: Dict[str, List[str]]  # Those of torch, its companions and its libraries.
    torch_cuda: str
    kernels: List[str]  # Empty where they could not be read.
    constraints: List[str]  # What PIP_CONSTRAINT pins among `packages`.


class Target(Contents):
    """These are the contents, with the toolkit and compiler that the host turns out to have."""

    toolchain: Toolchain
    layered_on: Optional[Image]


class Options(Contents, InstallerOptions):
    """These are the options of the module `environment`."""


class DownloadOptions(Options):
    """These serve to resolve or fetch wheels for an environment that need not exist yet."""

    python_version: Optional[str]
