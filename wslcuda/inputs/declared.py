"""What --with and a project's files ask for, in one form whatever their format."""

import re
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from wslcuda.target import Problem

if TYPE_CHECKING:
    from wslcuda.target.checks.project_checks import Project


EARLIER = "an earlier --with"


class Line(Struct, frozen=True):
    text: str
    """One requirement, as a requirements file would have it."""
    source: str
    """--with, or a file with its line."""
    name: str | None = None
    """None for a bare URL or path."""
    conda: str | None = None
    """The spec that it was translated from. PyPI may not have it."""
    is_expanded: bool = False
    """Whether this is a folder whose own requirements are among the lines."""
    index: str | None = None
    """The one index that it may come from."""
    provides: str | None = None
    """The package that a folder holds, where its files say so."""
    unheld: str | None = None
    """Its text in the file, where a lock has put a commit or a hash into its URL."""
    is_locked: bool = False
    """Whether a lock file has it, and nobody wrote it."""
    is_inferred: bool = False
    """Whether it is from a command or an import, and from no dependency file."""
    module: str | None = None
    """The module for which it was looked up. Its wheel has yet to bear that out."""
    is_held: bool = False
    """Whether it is a bound of our own. Then its source is the reason."""

    @property
    def hashes(self) -> list[str]:
        return re.findall(r" --hash[= ](\w+:\w+)", self.text)

    @property
    def is_from_index(self) -> bool:
        return bool(self.name) and "@" not in self.text.partition(";")[0]

    @property
    def is_typed(self) -> bool:
        return self.source in ("--with", EARLIER)

    def __str__(self) -> str:
        return f"{self.source}: {self.conda or self.text.partition(' --hash')[0]}"


class FileIndex(Struct, frozen=True):
    url: str
    source: str
    kind: Literal["extra", "default", "flat", "explicit"] = "extra"
    """Before PyPI; in its place; for --find-links; or only for the lines that name it."""
    is_waiting: bool = False
    """Whether it has no consent yet, and so is not asked."""


class NeedsConsent(Problem):
    """Nothing more can be planned until these may be asked."""

    def __init__(self, indexes: list[FileIndex]) -> None:
        evidence = [f"{index.source} names {index.url}." for index in indexes]
        message = "a server that the project names is not asked without your consent"
        super().__init__("not-confirmed", message, evidence, "To give it, pass --yes.")
        self.indexes = indexes


class UsersIndex(Struct, frozen=True):
    """This is an extra index of the user's own set-up."""

    url: str
    source: str
    is_pips: bool


class Locked(Struct, frozen=True):
    """This is one package of a lock file."""

    name: str
    version: str = ""
    marker: str = ""
    hashes: tuple[str, ...] = ()
    url: str | None = None
    """For one that comes from no index: its URL, as the project's file has it."""
    exact_url: str | None = None
    """The same, with its commit or its hash."""
    index: str | None = None


class ProjectLock(Struct, frozen=True):
    path: str
    packages: list[Locked]
    python: str | None = None
    arch: str | None = None
    """These two are set where the hashes are for one Python and processor alone."""
    urls: dict[str, str] = {}
    """wslcuda.lock names no server, so it has each commit or hash by a digest of its URL."""
    relaxed: dict[str, str] = {}


class TorchIndex(Struct, frozen=True):
    """This is the build of torch that a file points to, by an index or by conda's CUDA."""

    series: str | None
    source: str
    is_nightly: bool = False
    is_cpu: bool = False


class Declared(Struct, kw_only=True):
    """The readers fill this in, and nothing changes it afterwards."""

    files: list[str] = []
    lines: list[Line] = []
    constraints: list[Line] = []
    pythons: list[Line] = []
    """Each is a requirement on `python`."""
    torch_index: TorchIndex | None = None
    indexes: list[FileIndex] = []
    users_indexes: list[UsersIndex] = []
    no_index: str | None = None
    """Where a file says --no-index."""
    requires_hashes: str | None = None
    """Where a file says --require-hashes."""
    overrides: list[Line] = []
    exclude_newer: str | None = None
    config_settings: dict[str, list[str]] = {}
    only_binary: list[str] = []
    allows_prereleases: bool = False
    no_binary: list[str] = []
    only_in_conda: list[Line] = []
    """One with an `index` names its channel. One that `is_locked` is from an export."""
    conda_channels: list[FileIndex] = []
    """Those of the file beside conda-forge and Anaconda's own, each a name or a URL."""
    lock: ProjectLock | None = None
    idle_since: str | None = None
    """The day of the last change to the project's code, if that is over a year ago."""
    is_dated_by_git: bool = True
    advice: "Declared | None" = None
    """The torch, Python and CUDA of the project's commands. They hold only where they can."""
    entries: list[str] = []
    code: "Project | None" = None
    """What those scripts need of other packages."""
    changed_uses: dict[str, str] = {}
    """What their files use, in whichever branch, of the names that some release has changed."""
    companions: list[str] | None = None
    """Those of torch's that the project's code mentions. None without a project."""
    compiles: dict[str, str] = {}
    """Why the project's own sources need "nvcc", "gcc" or "triton"."""
    dropped_headers: dict[str, str] = {}
    """What the folders' extensions include, of the headers that some torch has dropped."""
    unknown_modules: dict[str, str] = {}
    """Those of their modules that no known package holds, each with the place that imports it."""
    warnings: list[str] = []

    @property
    def without_pypi(self) -> str | None:
        """The place that shuts PyPI out, if one does."""
        defaults = [index.source for index in self.indexes if index.kind == "default"]
        return self.no_index or next(iter(defaults), None)

    @property
    def limits_sources(self) -> bool:
        """Whether a package's name and version do not settle which files may be installed."""
        has_index = any(index.kind != "flat" for index in self.indexes)
        has_hashes = any(line.hashes for line in [*self.lines, *self.constraints])
        options = self.no_index or self.requires_hashes or self.only_binary or self.overrides
        return bool(has_index or has_hashes or options or self.exclude_newer)


class Package(Struct, frozen=True):
    name: str | None = None
    requires: list[str] | None = None
    """Lines of a requirements file. None if only running its code could tell."""
    extras: dict[str, list[str]] = {}
    """Its extras and its dependency groups."""
    python: str | None = None
    is_built: bool = True
    """Whether it is to be installed itself."""
