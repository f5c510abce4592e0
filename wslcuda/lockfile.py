"""The lock file may come with a cloned repository, so it names no server, key or path."""

import re
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from wslcuda import stored
from wslcuda.target.apt import package_names

NAME = "wslcuda.lock"
FORMAT: Final = 3
RELOCK = "To take what can be had now, run wslcuda lock, or leave out --locked."

_Word = Annotated[str, Meta(pattern=r"\A[\w.-]{0,40}\Z")]
_AptName = Annotated[str, Meta(pattern=r"\A[a-z0-9][a-z0-9+.-]*[a-z0-9+]\Z")]
_AptVersions = dict[_AptName, Annotated[str, Meta(pattern=r"\A[0-9][A-Za-z0-9.+~:-]*\Z")]]
_Name = Annotated[str, Meta(pattern=r"\A[a-z0-9][a-z0-9-]*\Z")]
_Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Wheel(Struct, frozen=True):
    version: Annotated[str, Meta(pattern=r"\A[0-9][A-Za-z0-9.+!]*\Z")]
    sha256: Annotated[list[_Sha256], Meta(min_length=1)]
    """The hash of each file of that version."""


class Package(Struct, frozen=True):
    """This is a wheel, one of NVIDIA's archives, or a conda package as VERSION=BUILD."""

    version: Annotated[str, Meta(pattern=r"\A[0-9][\w.+!]*(=[\w.]+)?\Z")]
    sha256: Annotated[list[_Sha256], Meta(min_length=1)]


_Packages = dict[Annotated[str, Meta(pattern=r"\A[a-z0-9_][\w.-]*\Z")], Package]


class HomeToolkit(Struct, frozen=True):
    source: Literal["pypi", "conda-forge", "nvidia"]
    packages: Annotated[_Packages, Meta(min_length=1)]


class Addon(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """This is a package that is built from source, or comes prebuilt from beyond PyPI."""

    origin: Literal["index", "folder", "url"]
    source: Annotated[str, Meta(pattern=r"\A[\w.+!=-]*\Z")] = ""
    """NAME==VERSION, a commit, or the sha256 of the folder or the prebuilt wheel."""
    host: _Word | None = None
    file: Annotated[str, Meta(pattern=r"\A[\w.+!-]*\Z")] = ""
    arch_list: list[str] = []
    variables: dict[str, str] = {}
    """A record of the build. No run takes these from a lock, which anyone may have written."""


class Url(Struct, frozen=True):
    """This holds a requirement's URL to what it led to."""

    name: _Name
    exact: Annotated[str, Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
    """A commit, or an archive's sha256."""


class Platform(Struct, frozen=True):
    distro: _Word
    version: _Word
    arch: _Word
    wsl: bool

    def __str__(self) -> str:
        return f"{self.distro} {self.version}{' on WSL' if self.wsl else ''}"


class Lock(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: Literal[1, 2, 3]
    """3 only with `conda`, which an earlier wslcuda would leave out."""
    platform: Platform
    cuda: Annotated[str, Meta(pattern=r"\A[1-9][0-9]?\.[0-9]\Z")]
    toolkit: _AptVersions | None
    """None where apt is left alone."""
    build_deps: _AptVersions | None
    python: Annotated[str, Meta(pattern=r"\A3\.[0-9]{1,2}t?\Z")] | None
    torch_from: Literal["index", "pypi"] | None
    wheels: dict[_Name, Wheel]
    slim: bool = False
    home_toolkit: HomeToolkit | None = None
    compiler: _Packages | None = None
    python_headers: _Packages | None = None
    conda: _Packages | None = None
    addons: dict[_Name, Addon] = {}
    urls: dict[_Word, Url] = {}
    """By a digest of each URL."""
    relaxed: dict[_Name, str] = {}
    """Each pin that --relax has moved. It stays moved for as long as the files have it so."""

    def __post_init__(self) -> None:
        # Root installs these.
        for name in self.toolkit or {}:
            is_part = package_names.parse_toolkit_series(name) == self.cuda
            if not (is_part or re.fullmatch(r"g\+\+-\d+", name)):
                raise ValueError(f"{name} is no part of CUDA {self.cuda}")
        if len({"torch" in self.wheels, bool(self.python), bool(self.torch_from)}) > 1:
            raise ValueError("an environment needs its torch, python and torch_from")
        for name, addon in self.addons.items():
            if addon.origin == "index" and name not in self.wheels:
                raise ValueError(f"the extension {name} has no version")
        if self.toolkit is None and not (self.python or self.home_toolkit):
            raise ValueError("it locks nothing")

    @property
    def packages(self) -> dict[str, str]:
        """The versions of torch and its companions."""
        from wslcuda.target.envs import venv_state  # Slow to import, for --help.

        return venv_state.select_matched_set(
            {name: wheel.version for name, wheel in self.wheels.items()}
        )


def is_pylock(path: str) -> bool:
    """Tell whether a file has one of the names that PEP 751 gives its locks."""
    return bool(re.search(r"(^|[/\\])pylock(\.[^./\\]+)?\.toml$", path))


def read(path: str) -> Lock:
    return stored.read(path, Lock, "lock file", FORMAT)
