"""Declare what is observed of each place that torch can be installed into.

The types are apart from the code that fills them, which few runs need for conda or libtorch.
"""

from typing import Dict, List, Optional

from ..addons.addon_options import AddonState
from ..base.typed import TypedDict
from .venv_options import Image, ResolutionNote


class _Destination(TypedDict):
    path: str
    state: str  # "absent", "other", or what is there: "venv", "broken", "conda" or "libtorch".
    writable: bool


class Destination(_Destination, total=False):
    missing_links: List[str]  # Those that cuDNN 8 and CTranslate2 need.


class PythonEnvironment(Destination, total=False):
    packages: Dict[str, str]
    additions: Dict[str, Dict[str, str]]  # By a spec's hash, the versions that met it.


class Damage(TypedDict):
    """These are the files of each package that are not as its RECORD lists them."""

    broken: Dict[str, List[str]]  # Missing or replaced.
    edited: Dict[str, List[str]]  # And not yet seen to work.


class Layer(TypedDict):
    python: str
    names: List[str]  # The packages that are the image's.


class _VenvState(PythonEnvironment):
    uid: int


class VenvState(_VenvState, total=False):
    """Most keys are there only if `state` is "venv", and an older snapshot lacks some."""

    is_noexec: bool
    is_conda: bool
    python: str
    toolkit: Optional[str]  # Its CUDA_HOME.
    has_headers: bool
    moved_from: Optional[str]
    is_cut_short: bool
    torch_cuda: Optional[str]
    pins: Dict[str, str]
    digests: Dict[str, Optional[str]]  # Of each file that is wholly ours.
    unhooked: List[str]  # The files that lack our lines.
    compiler_links: Dict[str, Optional[str]]
    resolution: ResolutionNote
    addons: Dict[str, AddonState]  # Those that were built or chosen for its torch.
    layer: Layer  # Only of one that uses an image's torch.
    image: Image  # Only of a prediction.
    conda_prefix: str  # Where the packages are that only conda has.
    damage: Damage  # Only of the environment that `up` works on.
    # The probe adds these.
    project: Optional[str]
    is_emulated: Optional[bool]


class CondaPackage(TypedDict):
    version: str
    build: str


class CondaState(PythonEnvironment):
    program: str
    free_bytes: int
    conda_packages: Dict[str, CondaPackage]
    begun: List[str]  # The specs of an install that did not end.
    pinned: List[str]  # The lines of conda-meta/pinned.


class LibtorchState(Destination):
    version: str
    zip: Optional[str]  # The one that we unpacked there.
    free_bytes: int
