"""The packages in an environment, read from their metadata without running anything."""

import csv
import glob
import os
import posixpath
import re
from typing import Dict, List, NamedTuple, Set

from . import files, layout


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Distribution(NamedTuple):
    version: str
    root: str
    folder: str  # Its .dist-info, from `root`, as all paths here are.

    def paths(self) -> Set[str]:
        listing = files.read_text(f"{self.root}/{self.folder}/RECORD") or ""
        try:
            rows = list(csv.reader(listing.splitlines()))
        except csv.Error:
            rows = []
        site = os.path.dirname(self.folder)
        paths = (
            posixpath.normpath(posixpath.join(site, layout.slashed(row[0]))) for row in rows if row
        )
        return {path for path in paths if not path.startswith(("..", "/"))}

    def is_whole(self) -> bool:
        # uv writes INSTALLER once the files are in place.
        paths = {f"{self.folder}/{name}" for name in ("RECORD", "INSTALLER")} | self.paths()
        return all(
            os.path.lexists(f"{self.root}/{path}") or "__pycache__" in path for path in paths
        )

    def requirement_lines(self) -> List[str]:
        """Return what it requires without any extra, each with its version and marker."""
        metadata = files.read_text(f"{self.root}/{self.folder}/METADATA") or ""
        lines = re.findall(r"(?m)^Requires-Dist: *(\w[^\r\n]*)", metadata)
        return [line for line in lines if not re.search(r"\bextra *==", line)]

    def requirements(self) -> List[str]:
        return [normal(re.split(r"[^\w.-]", line)[0]) for line in self.requirement_lines()]


def found_in(root: str) -> Dict[str, Distribution]:
    found = {}
    pattern = f"{glob.escape(root)}/{layout.site_packages(root, '3*')}/*.dist-info"
    for folder in sorted(glob.glob(pattern)):
        name, _, version = os.path.basename(folder)[: -len(".dist-info")].partition("-")
        found[normal(name)] = Distribution(
            version, root, layout.slashed(os.path.relpath(folder, root))
        )
    return found
