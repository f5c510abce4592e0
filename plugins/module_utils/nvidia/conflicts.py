"""Decide what counts as a conflict. It only reads the facts that it is given."""

import copy
import os
import re
from typing import Dict, List, Optional, Sequence, Tuple, TypeVar

from ..apt import package_names
from ..apt.apt_sources import Entry, Sources
from ..base.typed import TypedDict
from . import repository
from .repository import Repository
from .system_facts import SystemFacts
from .toolkit_state import ToolkitFacts

_NVIDIA = r"https?://[\w.-]*\.nvidia\.(?:com|cn)/compute"
_CONTAINER_TOOLKIT = r"https?://(nvidia\.github\.io/.*)"
_LOCAL_INSTALLER = r"file:/*(/var/cuda-repo-[^/]*)"
# The distro's compiler and headers. Its runtime libraries may serve other programs.
_DISTRO_COMPILER = ("nvidia-cuda-toolkit", "nvidia-cuda-toolkit-gcc", "nvidia-cuda-dev")


Facts = TypeVar("Facts", bound=ToolkitFacts)


class StaleEntry(Entry):
    repository: str
    reason: str


class Conflicts(TypedDict):
    sources: List[StaleEntry]
    keys: Dict[str, List[str]]  # The retired fingerprints in each of apt's trusted files.
    packages: List[str]
    folders: List[str]


def find(
    facts: SystemFacts,
    mode: str,
    keep: Sequence[str],
    wanted_repository: Optional[Repository],
    retired_keys: Sequence[str] = repository.RETIRED_KEYS,
    more_wanted: Sequence[Repository] = (),
    mirror: Optional[str] = None,
) -> Conflicts:
    """Return the sources, keys, packages and folders that a purge in `mode` removes."""
    if mode == "none":
        return {"sources": [], "keys": {}, "packages": [], "folders": []}
    retired_in = {
        path: [key for key in keys if key in retired_keys]
        for path, keys in facts["sources"]["trusted"].items()
    }
    others = [
        toolkit["path"] for toolkit in facts["toolkits"]["found"] if toolkit["series"] not in keep
    ]
    return {
        "sources": find_stale_sources(
            facts,
            wanted_repository,
            retired_keys,
            mirror or repository.DEFAULT_MIRROR,
            more_wanted,
        ),
        "keys": {path: keys for path, keys in retired_in.items() if keys},
        "packages": _find_packages(facts, mode, keep),
        "folders": others if mode == "all" else [],
    }


def list_orphans_to_keep(facts: SystemFacts, removed: Sequence[str]) -> List[str]:
    """List the toolkits and drivers that stay, but that autoremove would take after `removed`."""
    nvidia = facts["dpkg"]["nvidia"]
    needed = {
        dependency for name in removed if name in nvidia for dependency in nvidia[name]["depends"]
    }
    return sorted(
        name
        for name in (needed - set(removed)) & set(nvidia)
        if package_names.parse_toolkit_series(name)
        or package_names.is_driver(name, nvidia[name]["source"])
    )


def predict_removal(facts: Facts, packages: Sequence[str], folders: Sequence[str]) -> Facts:
    """Return the facts as they will be once a purge has run."""
    dpkg, toolkits = facts["dpkg"].copy(), facts["toolkits"].copy()
    dpkg["installed"] = {
        name: version for name, version in dpkg["installed"].items() if name not in packages
    }
    dpkg["nvidia"] = {
        name: package for name, package in dpkg["nvidia"].items() if name not in packages
    }
    toolkits["found"] = [toolkit for toolkit in toolkits["found"] if toolkit["path"] not in folders]
    if toolkits["default"] in folders:
        toolkits["default"] = None
    after = copy.copy(facts)
    after["dpkg"], after["toolkits"] = dpkg, toolkits
    return after


def find_stale_sources(
    facts: SystemFacts,
    wanted: Optional[Repository],
    retired_keys: Sequence[str] = repository.RETIRED_KEYS,
    mirror: str = repository.DEFAULT_MIRROR,
    more_wanted: Sequence[Repository] = (),
) -> List[StaleEntry]:
    """Return NVIDIA's entries that must go, each with its repository and the reason."""
    # cuda_repo writes the wanted source anew, whatever that file holds now.
    repositories = [*filter(None, [wanted]), *more_wanted]
    first_files: Dict[str, str] = {repo["name"]: repo["source"] for repo in repositories}
    entries = [
        entry for entry in facts["sources"]["entries"] if entry["file"] not in first_files.values()
    ]
    mirror = wanted["url"].rsplit("/", 3)[0] if wanted and not wanted["local"] else mirror
    keyrings: Dict[str, Optional[str]] = {repo["name"]: repo["keyring"] for repo in repositories}
    stale: List[StaleEntry] = []
    for entry in sorted(entries, key=_rank):
        name = _identify_repository(entry, mirror)
        if name is None:
            continue
        reason = _find_stale_reason(entry, name, facts, retired_keys)
        # deb-src beside deb is no double, unless apt stops at their different keys.
        is_companion = entry.get("is_source_only") and keyrings.get(name) == entry["signed_by"]
        if name in first_files and not is_companion:
            reason = "doubles " + os.path.basename(first_files[name])
        if reason:
            stale.append({**entry, "repository": name, "reason": reason})
        else:
            first_files.setdefault(name, entry["file"])
            keyrings.setdefault(name, entry["signed_by"])
    return sorted(stale, key=lambda entry: (entry["file"], entry["place"]))


def _rank(entry: Entry) -> Tuple[bool, ...]:
    """Return a sort key: of several entries for one repository, the first stays."""
    return bool(entry.get("is_source_only")), not _is_usual(entry), not entry["signed_by"]


def _identify_repository(entry: Entry, mirror: str) -> Optional[str]:
    """Return one name for all spellings of an NVIDIA repository, and None for anybody else's."""
    url = (entry["uri"].rstrip("/") + "/" + entry["suite"].strip("./")).replace("$(ARCH)", "amd64")
    for pattern in (
        rf"(?:{_NVIDIA}/cuda/repos|{re.escape(mirror)})/([^/]+)/(?:x86_64|sbsa)\b",
        _NVIDIA + "/(machine-learning)/",
        _LOCAL_INSTALLER,
        _CONTAINER_TOOLKIT,
    ):
        match = re.match(pattern, url)
        if match:
            return match.group(1).rstrip("/")
    return None


def _is_usual(entry: Entry) -> bool:
    """Tell whether the entry stands where cuda-keyring would put it, or we would."""
    match = re.search(r"/([^/]+)/(x86_64|sbsa)/?$", entry["uri"])
    if not (match and entry["signed_by"]):
        return False
    name, arch = match.groups()
    return entry["file"] in (
        repository.get_source_path(name, arch, is_borrowed) for is_borrowed in (False, True)
    )


def _find_stale_reason(
    entry: Entry, name: str, facts: SystemFacts, retired: Sequence[str]
) -> Optional[str]:
    if entry["malformed"]:
        return "apt cannot read it"
    if name.startswith("nvidia.github.io/"):
        return None
    if name == "machine-learning":
        return "the repository is retired"
    if entry["folder_is_gone"]:
        return "its folder is gone"
    if name.startswith("/var/cuda-repo-wslcuda-"):
        return None  # Its key, a retired one too, vouches for that folder alone.
    if not _has_live_key(entry, name, facts["sources"], retired):
        return "its key is missing or retired"
    is_for_this_host = name.startswith("/var/") or name in repository.list_native(facts["system"])
    return None if is_for_this_host or _is_usual(entry) else "it is for another distro"


def _has_live_key(entry: Entry, name: str, sources: Sources, retired: Sequence[str]) -> bool:
    signed_by = entry["signed_by"]
    if not signed_by:
        # Local installers that rely on global trust were signed with the retired key.
        trusted = {key for keys in sources["trusted"].values() for key in keys}
        current = {published.key for published in repository.PUBLISHED.values()}
        return not name.startswith("/var/") and bool(trusted & current)
    if not re.fullmatch(r"/[^\s,]+", signed_by):
        return True  # An inline key, a fingerprint or a list: apt can judge those.
    return bool(set(sources["keyrings"].get(signed_by, [])) - set(retired))


def _find_packages(facts: SystemFacts, mode: str, keep: Sequence[str]) -> List[str]:
    nvidia = facts["dpkg"]["nvidia"]
    packages = set()
    if facts["system"]["wsl"]:
        packages |= {
            name for name in nvidia if package_names.is_driver(name, nvidia[name]["source"])
        }
        packages |= set(_DISTRO_COMPILER) & set(nvidia)
    if mode == "all":
        packages |= {
            name for name in nvidia if _is_other_toolkit(name, nvidia[name]["source"], keep)
        }
        for profiler in filter(package_names.is_profiler, nvidia):
            users = {name for name in nvidia if profiler in nvidia[name]["depends"]}
            if users and users <= packages:
                packages.add(profiler)
    return sorted(packages)


def _is_other_toolkit(name: str, source: str, keep: Sequence[str]) -> bool:
    series = package_names.parse_toolkit_series(name)
    if series:
        return series not in keep
    major = re.fullmatch(r"cuda-toolkit-(\d+)-config-common", name)
    if major:
        return all(kept.partition(".")[0] != major.group(1) for kept in keep)
    return source == package_names.DISTRO_TOOLKIT
