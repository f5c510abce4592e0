"""What --with and a project's files ask for, in one form whatever their format."""

from msgspec import Struct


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

    @property
    def is_from_index(self) -> bool:
        return bool(self.name) and "@" not in self.text.partition(";")[0]

    @property
    def is_typed(self) -> bool:
        return self.source == "--with"

    def __str__(self) -> str:
        return f"{self.source}: {self.conda or self.text.partition(' --hash')[0]}"


class FileIndex(Struct, frozen=True):
    url: str
    source: str
    is_flat: bool = False
    """Whether it is for --find-links."""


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
    allows_prereleases: bool = False
    no_binary: list[str] = []
    only_in_conda: list[Line] = []
    locked: dict[str, str] = {}
    """The versions in a uv.lock, which are kept to where they can be."""
    last_commit: str | None = None
    """Its day, if the project is a git checkout that has been idle for over a year."""
    warnings: list[str] = []
