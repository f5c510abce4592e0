"""Install plain packages of the distro, and refresh the list of one source."""

import re
from typing import Dict, List, Sequence

from ..base import failure_hints
from ..base.changes import Changes
from ..base.problem import Problem
from ..base.typed import TypedDict
from . import dpkg
from .apt_get import Apt, require_package_names
from .apt_resolver import Resolver


class Options(TypedDict):
    names: List[str]
    versions: Dict[str, str]


def run_task(options: Options, check: bool) -> Changes:
    """Do the work of the module `packages`."""
    return install(options["names"], options["versions"], check)


def install(names: Sequence[str], versions: Dict[str, str], check: bool) -> Changes:
    """Install those of `names` that are missing. Those in `versions` get exactly that version."""
    installed = dpkg.observe()["installed"]
    versions = {name: versions[name] for name in require_package_names(names) if name in versions}
    missing = list_missing(names, versions, installed)
    if check or not missing:
        return {"added": missing}
    apt = Apt().pin_versions(versions)
    Resolver(apt, installed, complaints=apt.update(), versions=versions).require(missing)
    return {"added": missing, "log": apt.install(missing)}


def list_missing(
    names: Sequence[str], versions: Dict[str, str], installed: Dict[str, str]
) -> List[str]:
    """List the names that are not installed, or not in the version that `versions` gives."""
    return [
        name
        for name in names
        if name not in installed or installed[name] != versions.get(name, installed[name])
    ]


def refresh(apt: Apt, source: str) -> None:
    """Fetch the list of the one repository in `source`, and insist that apt accepts it."""
    complaints = apt.restrict_sources(source).update()
    if not complaints:
        return
    text = " ".join(complaints)
    if "SHA1 is not considered secure" in text:
        raise Problem(
            "apt-rejects-key",
            "this apt rejects the repository's key, whose self-signature uses SHA-1",
            complaints[-1:],
        )
    problem = failure_hints.explain(
        Problem("mirror-unreachable", "apt cannot read the CUDA repository", complaints[:3])
    )
    if problem.code == "mirror-unreachable" and re.search("(?i)signature|not signed", text):
        raise Problem("apt-no-pubkey", "apt cannot verify the CUDA repository", complaints[:3])
    raise problem
