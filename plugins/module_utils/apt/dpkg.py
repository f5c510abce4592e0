"""Read what dpkg has installed without apt, which broken sources can keep from starting."""

import os
import re
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence

from ..base import files, shell
from ..base.typed import TypedDict
from . import package_names

_FIELDS = (
    "${Package}\t${Architecture}\t${Version}\t${source:Package}\t${db:Status-Abbrev}\t${Depends}\n"
)


class NvidiaPackage(TypedDict):
    source: str
    depends: List[str]
    damaged: bool


class _DpkgState(TypedDict):
    installed: Dict[str, str]
    nvidia: Dict[str, NvidiaPackage]
    interrupted: bool
    unfinished: Dict[str, str]  # What dpkg had begun for each package: install or remove.


class DpkgState(_DpkgState, total=False):
    held: List[str]
    locked_by: Optional[str]


def parse_dependencies(field: str) -> List[List[str]]:
    """Parse a Depends field: `a (>= 1), b | c` gives [[a], [b, c]]."""
    groups = (re.findall(r"(?:^|\|)\s*([a-z0-9][a-z0-9+.-]*)", part) for part in field.split(","))
    return [group for group in groups if group]


def read_architecture() -> str:
    return shell.run(["dpkg", "--print-architecture"]).out.strip()


def observe() -> DpkgState:
    """Return the version of each configured package, and more about NVIDIA's that are on disk."""
    rows = list(_query_rows())
    on_disk = [row for row in rows if row.status[1] not in "nc"]
    half_installed = [row for row in on_disk if row.status[1] in "HUF" or "R" in row.status]
    is_interrupted = bool(half_installed) or _has_pending_updates()
    leaving = [row for row in on_disk if row.status[0] in "rp" and is_interrupted]
    return {
        "installed": {row.name: row.version for row in rows if row.status[1] in "iWt"},
        "nvidia": {
            row.name: {
                "source": row.source,
                "depends": [name for group in parse_dependencies(row.depends) for name in group],
                "damaged": _is_damaged(row.name.partition(":")[0], row.arch),
            }
            for row in on_disk
            if package_names.is_nvidia_package(row.name.partition(":")[0], row.source)
        },
        "interrupted": is_interrupted,
        "unfinished": {
            **{row.name: "install" for row in half_installed},
            **{row.name: "remove" for row in leaving},
        },
        "held": [row.name for row in rows if row.status[0] == "h"],
    }


def list_half_unpacked() -> List[str]:
    """List the packages that only their archive can finish."""
    return [row.name for row in _query_rows() if row.status[1] == "H" or "R" in row.status]


def read_versions_on_disk() -> Dict[str, Optional[str]]:
    """Return each package's version, or None if only its configuration is left."""
    return {
        row.name: None if row.status[1] == "c" else row.version
        for row in _query_rows()
        if row.status[1] != "n"
    }


class _Row(NamedTuple):
    name: str
    arch: str
    version: str
    source: str
    status: str
    depends: str


def _query_rows() -> Iterator[_Row]:
    native = read_architecture()
    for line in shell.run(["dpkg-query", "--show", "--showformat", _FIELDS, "*"]).out.splitlines():
        row = _Row(*line.split("\t"))
        is_native = row.arch in (native, "all", "")
        yield row if is_native else row._replace(name=f"{row.name}:{row.arch}")


def list_conffiles(names: Sequence[str]) -> List[str]:
    listing = shell.run(["dpkg-query", "--show", "--showformat", "${Conffiles}\n", "--", *names])
    return re.findall(r"(?m)^ (/.+) [0-9a-f]{32}", listing.out)


def _is_damaged(package: str, arch: str) -> bool:
    if not package_names.parse_toolkit_series(package):
        return False
    stem = "/var/lib/dpkg/info/" + package
    listing = files.read_text(stem + ".list") or files.read_text(f"{stem}:{arch}.list") or ""
    # Only the toolkit's folder: slim images leave out /usr/share/doc on purpose.
    paths = (path for path in listing.splitlines() if path.startswith("/usr/local/cuda-"))
    return not all(map(os.path.lexists, paths))


def _has_pending_updates() -> bool:
    try:
        return any(name.isdigit() for name in os.listdir("/var/lib/dpkg/updates"))
    except OSError:
        return False
