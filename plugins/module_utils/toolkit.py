"""Bring a toolkit, its compiler and the default link to the wanted state."""

import json
import os
from typing import Dict, List, Optional, Sequence, Tuple

from . import (
    attic,
    compiler,
    cudnn_links,
    default_toolkit,
    expansion,
    files,
    packages,
    probe,
    shell,
    system_journal,
    toolkit_state,
)
from .apt import Apt
from .problem import Json, Problem


def needs_apt(evidence: Json, series: str, versions: Dict[str, str]) -> bool:
    lacking = packages.lacking(list(versions), versions, evidence["dpkg"]["installed"])
    return bool(lacking) or toolkit_state.needs_apt(evidence, series)


def apt_work(
    resolver: expansion.Resolver,
    evidence: Json,
    series: str,
    locked: Sequence[str],
    selection: Optional[Json] = None,
) -> Json:
    """What apt has to install and reinstall. A rehearsed `selection` saves expanding again."""
    lacking = packages.lacking(locked, resolver.versions, evidence["dpkg"]["installed"])
    resolver.require_locked_versions(lacking)
    compilers = {**evidence["dpkg"]["installed"], **dict.fromkeys(locked, "")}
    has_compiler = compiler.choose(series, compilers) is not None
    gcc = [] if has_compiler else [compiler.package_to_install(resolver, series)]
    if toolkit_state.is_installed(evidence, series):
        selection = None
    else:
        selection = selection or expansion.select(resolver, series)
    install = (selection["packages"] if selection else []) + gcc
    brought = resolver.simulate(install).installs if install and lacking else {}
    return {
        "selection": selection,
        "install": install + [name for name in lacking if name not in {*brought, *install}],
        "reinstall": toolkit_state.damaged_packages(evidence, series),
    }


def converge(series: str, options: Json, check: bool) -> Json:
    """`options` are those of the module `toolkit`."""
    evidence = probe.observe_system()
    compiler.require_usable_glibc(evidence["system"], series)
    # Settled first: installing a newer toolkit moves the link by itself.
    default = toolkit_state.wanted_default(evidence, series, options["extra"])
    changes: List[str] = []
    result: Json = {"log": "", "left_out": {}}
    if needs_apt(evidence, series, options["versions"]):
        changes.append(f"the packages of CUDA {series} and a gcc for it")
        if not check:
            result = _install(evidence, series, options)
            evidence = probe.observe_system()
    gcc = compiler.choose(series, evidence["dpkg"]["installed"])
    links = toolkit_state.missing_links(evidence, series, gcc) if gcc else {}
    changes += [f"{path} -> {target}" for path, target in links.items()]
    # In check mode the first toolkit has not been installed, and would be the default.
    moves_default = evidence["toolkits"]["default"] != default and not (check and options["extra"])
    changes += [f"{toolkit_state.DEFAULT_LINK} -> {default}"] * moves_default
    if not check:
        _write(links, default if moves_default else None, toolkit_state.needs_profile(evidence))
    if toolkit_state.needs_driver_link(evidence):
        changes.append(f"{toolkit_state.DRIVER_LINK} -> {cudnn_links.WSL_DRIVER}")
        if not check:
            attic.of_system().link(toolkit_state.DRIVER_LINK, cudnn_links.WSL_DRIVER)
            shell.require(shell.run(["ldconfig"]), "system-error", "ldconfig failed")
    profile = {"path": toolkit_state.PROFILE, "text": toolkit_state.PROFILE_TEXT}
    wsl = evidence["system"]["wsl"]
    return {**result, "added": changes, "gcc": gcc, "files": [profile] if wsl else []}


def choose_default(series: str, check: bool) -> Json:
    evidence = probe.observe_system()
    path, changes = default_changes(evidence, series)
    if changes and not check:
        _write({toolkit_state.CHOSEN: path}, path, needs_profile=False)
    return {"added": changes}


def default_changes(evidence: Json, series: str) -> Tuple[str, List[str]]:
    """That toolkit's path, and the links that do not point at it yet."""
    found, toolkits = toolkit_state.find(evidence, series), evidence["toolkits"]
    if not (found and found["nvcc"]):
        here = ", ".join(each["series"] for each in toolkits["found"] if each["nvcc"]) or "none"
        hint = f"To install it, try: wslcuda up --cuda {series} --torch none"
        message = f"CUDA {series} is not installed"
        raise Problem("no-such-cuda-toolkit", message, [f"Installed: {here}."], hint)
    path = found["real_path"]
    links = [toolkit_state.DEFAULT_LINK] * (toolkits["default"] != path)
    # Only under WSL would the next `up` move it.
    links += [toolkit_state.CHOSEN] * bool(
        evidence["system"]["wsl"] and toolkits.get("chosen") != path
    )
    return path, [f"{link} -> {path}" for link in links]


def _install(evidence: Json, series: str, options: Json) -> Json:
    versions, installed = options["versions"], evidence["dpkg"]["installed"]
    apt = Apt().pinned(versions)
    resolver = expansion.Resolver(apt, installed, options["avoid"], apt.update(), versions)
    work = apt_work(resolver, evidence, series, list(versions), options["selection"])
    resolver.require(work["install"], work["reinstall"])
    log = ""
    # Mended first: the scripts of new packages may need the missing files.
    if work["reinstall"]:
        log += apt.install(work["reinstall"], reinstall=True)
    if work["install"]:
        log += apt.install(work["install"])
    if work["selection"]:
        stored = json.dumps(
            {"format": toolkit_state.SELECTION_FORMAT, **work["selection"]}, indent=1
        )
        attic.of_system().write(toolkit_state.selection_path(series), stored.encode())
    return {"log": log, "left_out": (work["selection"] or {}).get("left_out", {})}


def _write(links: Dict[str, str], default: Optional[str], needs_profile: bool) -> None:
    if not (links or default or needs_profile):
        return
    keep, link = attic.of_system(), toolkit_state.DEFAULT_LINK
    for path, target in links.items():
        keep.link(path, target)
    if default:
        system_journal.note_default(default)
        if os.path.exists(link) and not os.path.islink(link):
            keep.move(link, attic.link_to("/etc/alternatives/cuda"))
        default_toolkit.choose(default)
    if needs_profile:  # The role writes it.
        keep.save(toolkit_state.PROFILE, attic.holding(files.encode(toolkit_state.PROFILE_TEXT)))
