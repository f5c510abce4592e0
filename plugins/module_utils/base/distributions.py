"""Read an environment's packages from their metadata, without running anything."""

import csv
import glob
import os
import posixpath
import re
from typing import Dict, List, NamedTuple, Optional, Set

from . import files, layout


def normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Row(NamedTuple):
    """This is what a RECORD says of one file."""

    hash: str  # As `sha256=...`, or empty.
    size: Optional[int]


class Distribution(NamedTuple):
    version: str
    root: str
    folder: str  # Its .dist-info. Like every path here, it is relative to `root`.

    def list_paths(self) -> Set[str]:
        return set(self.read_rows())

    def read_rows(self) -> Dict[str, Row]:
        return self.parse_rows(self._read_record())

    def list_paths_outside_site(self) -> Set[str]:
        """Return its scripts and data files. A wheel may put those anywhere in the environment."""
        rows = [row for row in self._read_record() if row.startswith(("..", '"..'))]
        return set(self.parse_rows(rows))

    def _read_record(self) -> List[str]:
        return (files.read_text(f"{self.root}/{self.folder}/RECORD") or "").splitlines()

    def parse_rows(self, lines: List[str]) -> Dict[str, Row]:
        try:
            rows = [[*row, "", ""] for row in csv.reader(lines) if row]
        except csv.Error:
            rows = []
        site = os.path.dirname(self.folder)
        listed = {
            posixpath.normpath(posixpath.join(site, layout.to_slashes(row[0]))): Row(
                row[1], int(row[2]) if row[2].isdecimal() else None
            )
            for row in rows
        }
        return {path: row for path, row in listed.items() if not path.startswith(("..", "/"))}

    def is_from_url(self) -> bool:
        return os.path.exists(f"{self.root}/{self.folder}/direct_url.json")

    def is_complete(self) -> bool:
        # uv writes INSTALLER once the files are in place.
        paths = {f"{self.folder}/{name}" for name in ("RECORD", "INSTALLER")} | self.list_paths()
        return all(
            os.path.lexists(f"{self.root}/{path}") or "__pycache__" in path for path in paths
        )

    def read_requirement_lines(self, with_extras: bool = False) -> List[str]:
        """Return what it requires, each with its version and marker."""
        metadata = files.read_text(f"{self.root}/{self.folder}/METADATA") or ""
        lines = re.findall(r"(?m)^Requires-Dist: *(\w[^\r\n]*)", metadata)
        return [line for line in lines if with_extras or not re.search(r"\bextra *==", line)]

    def list_requirements(self, with_extras: bool = False) -> List[str]:
        lines = self.read_requirement_lines(with_extras)
        return list(map(parse_name, lines))


def parse_name(requirement: str) -> str:
    """Return the package that a requirement names. That is empty for a bare URL or a path."""
    match = re.match(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~@;( ])", requirement)
    return normalize_name(match.group(1)) if match else ""


def list_installed(root: str) -> Dict[str, Distribution]:
    installed = {}
    pattern = f"{glob.escape(root)}/{layout.get_site_packages(root, '3*')}/*.dist-info"
    for folder in sorted(glob.glob(pattern)):
        name, _, version = os.path.basename(folder)[: -len(".dist-info")].partition("-")
        installed[normalize_name(name)] = Distribution(
            version, root, layout.to_slashes(os.path.relpath(folder, root))
        )
    return installed


def find_dependencies(
    names: Set[str], present: Dict[str, Distribution], with_extras: bool = False
) -> Set[str]:
    """Return all the packages that are there and that these need, whatever the markers."""
    needed: Set[str] = set()
    waiting = list(names & set(present))
    while waiting:
        new = (set(present[waiting.pop()].list_requirements(with_extras)) & set(present)) - needed
        needed |= new
        waiting += new
    return needed
