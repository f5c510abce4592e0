"""What dpkg has installed, read without apt, which broken sources can keep from starting."""

import os
import re
from typing import Dict, List, Sequence

from . import files, package_names, shell
from .problem import Json

_FIELDS = (
    "${Package}\t${Architecture}\t${Version}\t${source:Package}\t${db:Status-Abbrev}\t${Depends}\n"
)


def dependency_groups(field: str) -> List[List[str]]:
    """`a (>= 1), b | c` as [[a], [b, c]]."""
    groups = (re.findall(r"(?:^|\|)\s*([a-z0-9][a-z0-9+.-]*)", part) for part in field.split(","))
    return [group for group in groups if group]


def observe() -> Json:
    """The version of each configured package, and more about those of NVIDIA's on disk."""
    native = shell.run(["dpkg", "--print-architecture"]).out.strip()
    versions: Dict[str, str] = {}
    nvidia: Dict[str, Json] = {}
    for line in shell.run(["dpkg-query", "--show", "--showformat", _FIELDS]).out.splitlines():
        package, arch, version, source, status, depends = line.split("\t")
        name = package if arch in (native, "all") else f"{package}:{arch}"
        if status[1] in "nc":
            continue
        if status[1] in "iWt":
            versions[name] = version
        if package_names.is_nvidias(package, source):
            nvidia[name] = {
                "source": source,
                "depends": [each for group in dependency_groups(depends) for each in group],
                "damaged": _is_damaged(package, arch),
            }
    return {"installed": versions, "nvidia": nvidia, "interrupted": _was_interrupted()}


def configuration_files(names: Sequence[str]) -> List[str]:
    listing = shell.run(["dpkg-query", "--show", "--showformat", "${Conffiles}\n", "--", *names])
    return re.findall(r"(?m)^ (/.+) [0-9a-f]{32}", listing.out)


def is_known(name: str) -> bool:
    """Whether anything of the package is left, if only its configuration."""
    status = shell.run(["dpkg-query", "--show", "--showformat", "${db:Status-Abbrev}", "--", name])
    return status.status == 0 and status.out[1:2] != "n"


def _is_damaged(package: str, arch: str) -> bool:
    if not package_names.toolkit_series(package):
        return False
    stem = "/var/lib/dpkg/info/" + package
    listing = files.read_text(stem + ".list") or files.read_text(f"{stem}:{arch}.list") or ""
    # Only the toolkit's folder: slim images leave out /usr/share/doc on purpose.
    paths = (path for path in listing.splitlines() if path.startswith("/usr/local/cuda-"))
    return not all(map(os.path.lexists, paths))


def _was_interrupted() -> bool:
    try:
        return any(name.isdigit() for name in os.listdir("/var/lib/dpkg/updates"))
    except OSError:
        return False
