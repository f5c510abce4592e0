"""Look up what the metadata of PyPI's packages omits or gets wrong."""

from functools import cache

from msgspec import Struct

from wslcuda import catalog


class Need(Struct, frozen=True):
    """These versions of a package work only beside such a build of torch."""

    name: str
    versions: str = ""
    cuda: int | None = None
    cudnn: int | None = None
    torch: str = ""
    newest_cuda: str | None = None
    """The last series for which it has a library."""


class Ceiling(Struct, frozen=True):
    """These versions of a package do not import beside a newer `on`, and do not say so."""

    name: str
    versions: str
    on: str
    specifier: str
    imports: str = ""
    """The name that it then misses."""
    why: str = ""
    """Or else what it does."""
    mended: str | None = None
    """Its first versions that do."""


class Change(Struct, frozen=True):
    """A release, of a package or of Python, has broken these uses in a way that no file shows."""

    name: str
    since: str
    day: str
    uses: list[str] = []
    headers: list[str] = []
    """Those that an extension can no longer include."""
    what: str = ""
    """What it does to them, unless it has removed them."""
    message: str = ""
    """A pattern for how that shows in a log, in lower case."""
    instead: str = ""
    """The way forward for the code."""

    @property
    def is_removal(self) -> bool:
        return not self.what


class FirstPatch(Struct, frozen=True):
    """This companion came out with a torch, and was soon followed by the catalog's."""

    name: str
    version: str
    in_place_of: str


class SystemLibrary(Struct, frozen=True):
    needed_by: list[str]
    file: str
    """A library's soname, or a program's name."""
    apt: str
    has_t64: bool = False
    """Whether the package's name ends in t64 since Debian 13 and Ubuntu 24.04."""
    is_for_builds: bool = False
    """Whether they need it only to be built from source."""


class Corrections(Struct, frozen=True):
    needs: list[Need]
    ceilings: list[Ceiling]
    changes: list[Change]
    built_for_pypi_torch: list[str]
    call_nvcc: list[str]
    use_triton: list[str]
    """These two compile when they run. triton takes a gcc and Python's headers for that."""
    floors: dict[str, str]
    """Before these, a package pinned no torch, so a resolver falls back to it."""
    last_whole: dict[str, str]
    """After these, PyPI's wheel installs and imports, but lacks what people install it for."""
    first_patches: list[FirstPatch]
    stable_companions: dict[str, str]
    """The oldest torch of each companion that goes with several."""
    system_libraries: list[SystemLibrary]


class Release(Struct, frozen=True):
    day: str
    requires: list[str]
    """What every build of it needs. The CUDA libraries differ, and are left out."""


class CondaNames(Struct, frozen=True):
    """These hold names and patterns, spelled as PyPI normalizes them."""

    on_pypi: dict[str, str]
    """These outrank the generated table."""
    name_the_cuda: list[str]
    with_the_stack: list[str]
    """conda's own base, which the system, the toolkit or the wheels stand in for."""
    native: list[str]
    """More of that base, but for the Python packages among them."""
    only_in_conda: list[str]
    for_builds: list[str]
    """Those of `only_in_conda` that wslcuda's own toolkit and compiler replace in a venv."""
    for_windows: list[str]


@cache
def load_corrections() -> Corrections:
    return catalog.load("packages", Corrections)


def find_change(use: str) -> Change | None:
    return next(
        (each for each in load_corrections().changes if use in (*each.uses, *each.headers)), None
    )


@cache
def load_releases() -> dict[str, Release]:
    """Return torch's releases on PyPI, by version."""
    return catalog.load("releases", dict[str, Release])


@cache
def load_conda_names() -> CondaNames:
    return catalog.load("conda_names", CondaNames)


def find_on_pypi(conda_name: str) -> str | None:
    """Return PyPI's name for a conda package, if they are known to be one project."""
    return load_conda_names().on_pypi.get(conda_name) or _load_conda_table().get(conda_name)


@cache
def _load_conda_table() -> dict[str, str]:
    rows = map(str.split, (catalog.DATA / "conda_to_pypi.txt").read_text("utf-8").splitlines())
    return {row[0]: row[-1] for row in rows if row[0] != "#"}
