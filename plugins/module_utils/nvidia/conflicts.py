"""What counts as a conflict. Pure: evidence in, names out."""

import os
import re
from typing import Dict, List, Optional, Sequence, Tuple

from ..apt import package_names
from ..base.problem import Json
from . import repository

_NVIDIA = r"https?://[\w.-]*\.nvidia\.(?:com|cn)/compute"
_CONTAINER_TOOLKIT = r"https?://(nvidia\.github\.io/.*)"
_LOCAL_INSTALLER = r"file:/*(/var/cuda-repo-[^/]*)"
# The distro's compiler and headers. Its runtime libraries may serve other programs.
_DISTRO_COMPILER = ("nvidia-cuda-toolkit", "nvidia-cuda-toolkit-gcc", "nvidia-cuda-dev")


def find(
    evidence: Json,
    mode: str,
    keep: Sequence[str],
    wanted_repository: Optional[Json],
    retired_keys: Sequence[str] = repository.RETIRED_KEYS,
    more_wanted: Sequence[Json] = (),
    mirror: Optional[str] = None,
) -> Json:
    """The sources, key stores, packages and folders that a purge in `mode` takes away."""
    if mode == "none":
        return {"sources": [], "keys": {}, "packages": [], "folders": []}
    retired_in = {
        path: [key for key in keys if key in retired_keys]
        for path, keys in evidence["sources"]["trusted"].items()
    }
    others = [each["path"] for each in evidence["toolkits"]["found"] if each["series"] not in keep]
    return {
        "sources": find_stale_sources(
            evidence,
            wanted_repository,
            retired_keys,
            mirror or repository.DEFAULT_MIRROR,
            more_wanted,
        ),
        "keys": {path: keys for path, keys in retired_in.items() if keys},
        "packages": _find_packages(evidence, mode, keep),
        "folders": others if mode == "all" else [],
    }


def list_orphans_to_keep(evidence: Json, removed: Sequence[str]) -> List[str]:
    """Toolkits and drivers that stay, but that autoremove would take once `removed` is gone."""
    nvidia = evidence["dpkg"]["nvidia"]
    needed = {each for name in removed if name in nvidia for each in nvidia[name]["depends"]}
    return sorted(
        name
        for name in (needed - set(removed)) & set(nvidia)
        if package_names.parse_toolkit_series(name)
        or package_names.is_driver(name, nvidia[name]["source"])
    )


def predict_removal(evidence: Json, packages: Sequence[str], folders: Sequence[str]) -> Json:
    """The evidence as it will be once a purge has run."""
    dpkg, toolkits = dict(evidence["dpkg"]), dict(evidence["toolkits"])
    for table in ("installed", "nvidia"):
        dpkg[table] = {name: each for name, each in dpkg[table].items() if name not in packages}
    toolkits["found"] = [each for each in toolkits["found"] if each["path"] not in folders]
    if toolkits["default"] in folders:
        toolkits["default"] = None
    return {**evidence, "dpkg": dpkg, "toolkits": toolkits}


def find_stale_sources(
    evidence: Json,
    wanted: Optional[Json],
    retired_keys: Sequence[str] = repository.RETIRED_KEYS,
    mirror: str = repository.DEFAULT_MIRROR,
    more_wanted: Sequence[Json] = (),
) -> List[Json]:
    """NVIDIA's entries that must go, each with its `repository` and a `reason`."""
    # cuda_repo writes the wanted source anew, whatever that file holds now.
    every = [*filter(None, [wanted]), *more_wanted]
    first_in: Dict[str, str] = {each["name"]: each["source"] for each in every}
    entries = [e for e in evidence["sources"]["entries"] if e["file"] not in first_in.values()]
    mirror = wanted["url"].rsplit("/", 3)[0] if wanted and not wanted["local"] else mirror
    key_of = {each["name"]: each["keyring"] for each in every}
    stale = []
    for entry in sorted(entries, key=_rank):
        name = _identify_repository(entry, mirror)
        if name is None:
            continue
        reason = _find_stale_reason(entry, name, evidence, retired_keys)
        # deb-src beside deb is no double, unless apt stops at their different keys.
        is_companion = entry.get("is_source_only") and key_of.get(name) == entry["signed_by"]
        if name in first_in and not is_companion:
            reason = "doubles " + os.path.basename(first_in[name])
        if reason:
            stale.append({**entry, "repository": name, "reason": reason})
        else:
            first_in.setdefault(name, entry["file"])
            key_of.setdefault(name, entry["signed_by"])
    return sorted(stale, key=lambda entry: (entry["file"], entry["place"]))


def _rank(entry: Json) -> Tuple[bool, ...]:
    """Of several entries for one repository, the first stays."""
    return bool(entry.get("is_source_only")), not _is_usual(entry), not entry["signed_by"]


def _identify_repository(entry: Json, mirror: str) -> Optional[str]:
    """One name for all spellings of a repository of NVIDIA's; None for anybody else's."""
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


def _is_usual(entry: Json) -> bool:
    """Whether it stands where cuda-keyring would put it, or we would."""
    match = re.search(r"/([^/]+)/(x86_64|sbsa)/?$", entry["uri"])
    if not (match and entry["signed_by"]):
        return False
    name, arch = match.groups()
    return entry["file"] in (repository.get_source_path(name, arch, each) for each in (False, True))


def _find_stale_reason(
    entry: Json, name: str, evidence: Json, retired: Sequence[str]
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
    if not _has_live_key(entry, name, evidence["sources"], retired):
        return "its key is missing or retired"
    is_for_this_host = name.startswith("/var/") or name in repository.list_native(
        evidence["system"]
    )
    return None if is_for_this_host or _is_usual(entry) else "it is for another distro"


def _has_live_key(entry: Json, name: str, sources: Json, retired: Sequence[str]) -> bool:
    signed_by = entry["signed_by"]
    if not signed_by:
        # Local installers that rely on global trust were signed with the retired key.
        trusted = {key for keys in sources["trusted"].values() for key in keys}
        current = {each.key for each in repository.PUBLISHED.values()}
        return not name.startswith("/var/") and bool(trusted & current)
    if not re.fullmatch(r"/[^\s,]+", signed_by):
        return True  # An inline key, a fingerprint or a list: apt can judge those.
    return bool(set(sources["keyrings"].get(signed_by, [])) - set(retired))


def _find_packages(evidence: Json, mode: str, keep: Sequence[str]) -> List[str]:
    nvidia = evidence["dpkg"]["nvidia"]
    found = set()
    if evidence["system"]["wsl"]:
        found |= {name for name in nvidia if package_names.is_driver(name, nvidia[name]["source"])}
        found |= set(_DISTRO_COMPILER) & set(nvidia)
    if mode == "all":
        found |= {name for name in nvidia if _is_other_toolkit(name, nvidia[name]["source"], keep)}
        for profiler in filter(package_names.is_profiler, nvidia):
            users = {name for name in nvidia if profiler in nvidia[name]["depends"]}
            if users and users <= found:
                found.add(profiler)
    return sorted(found)


def _is_other_toolkit(name: str, source: str, keep: Sequence[str]) -> bool:
    series = package_names.parse_toolkit_series(name)
    if series:
        return series not in keep
    major = re.fullmatch(r"cuda-toolkit-(\d+)-config-common", name)
    if major:
        return all(each.partition(".")[0] != major.group(1) for each in keep)
    return source == package_names.DISTRO_TOOLKIT
