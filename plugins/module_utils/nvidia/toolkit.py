"""Bring a toolkit, its compiler and the default link to the wanted state."""

import json
import os
from typing import Dict, List, Optional, Sequence, Tuple

from ..apt import apt_resolver, default_toolkit, distro_packages, system_journal
from ..apt.apt_get import Apt
from ..base import files, shell
from ..base.problem import Json, Problem
from ..state import backups
from . import compiler, cudnn_links, system_facts, toolkit_state


def needs_apt(evidence: Json, series: str, versions: Dict[str, str]) -> bool:
    lacking = distro_packages.list_missing(list(versions), versions, evidence["dpkg"]["installed"])
    return bool(lacking) or toolkit_state.needs_apt(evidence, series)


def plan_apt_work(
    resolver: apt_resolver.Resolver,
    evidence: Json,
    series: str,
    locked: Sequence[str],
    selection: Optional[Json] = None,
) -> Json:
    """What apt has to install and reinstall. A rehearsed `selection` saves expanding again."""
    lacking = distro_packages.list_missing(locked, resolver.versions, evidence["dpkg"]["installed"])
    resolver.require_locked_versions(lacking)
    compilers = {**evidence["dpkg"]["installed"], **dict.fromkeys(locked, "")}
    has_compiler = compiler.choose(series, compilers) is not None
    gcc = [] if has_compiler else [compiler.find_package_to_install(resolver, series)]
    if toolkit_state.is_installed(evidence, series):
        selection = None
    else:
        selection = selection or apt_resolver.select(resolver, series)
    install = (selection["packages"] if selection else []) + gcc
    brought = resolver.simulate(install).installs if install and lacking else {}
    return {
        "selection": selection,
        "install": install + [name for name in lacking if name not in {*brought, *install}],
        "reinstall": toolkit_state.list_damaged_packages(evidence, series),
    }


def converge(series: str, options: Json, check: bool) -> Json:
    """`options` are those of the module `toolkit`."""
    evidence = system_facts.observe()
    compiler.require_usable_glibc(evidence["system"], series)
    # Settled first: installing a newer toolkit moves the link by itself.
    default = toolkit_state.find_wanted_default(evidence, series, options["extra"])
    changes: List[str] = []
    result: Json = {"log": "", "left_out": {}}
    if needs_apt(evidence, series, options["versions"]):
        changes.append(f"the packages of CUDA {series} and a gcc for it")
        if not check:
            result = _install(evidence, series, options)
            evidence = system_facts.observe()
    gcc = compiler.choose(series, evidence["dpkg"]["installed"])
    links = toolkit_state.find_missing_links(evidence, series, gcc) if gcc else {}
    changes += [f"{path} -> {target}" for path, target in links.items()]
    # In check mode the first toolkit has not been installed, and would be the default.
    moves_default = evidence["toolkits"]["default"] != default and not (check and options["extra"])
    changes += [f"{toolkit_state.DEFAULT_LINK} -> {default}"] * moves_default
    if not check:
        _write(links, default if moves_default else None, toolkit_state.needs_profile(evidence))
    if toolkit_state.needs_driver_link(evidence):
        changes.append(f"{toolkit_state.DRIVER_LINK} -> {cudnn_links.WSL_DRIVER}")
        if not check:
            system_journal.open_backups().link(toolkit_state.DRIVER_LINK, cudnn_links.WSL_DRIVER)
            shell.require(shell.run(["ldconfig"]), "system-error", "ldconfig failed")
    profile = {"path": toolkit_state.PROFILE, "text": toolkit_state.PROFILE_TEXT}
    wsl = evidence["system"]["wsl"]
    return {**result, "added": changes, "gcc": gcc, "files": [profile] if wsl else []}


def choose_default(series: str, check: bool) -> Json:
    evidence = system_facts.observe()
    path, changes = list_default_changes(evidence, series)
    if changes and not check:
        _write({toolkit_state.CHOSEN: path}, path, needs_profile=False)
    return {"added": changes}


def list_default_changes(evidence: Json, series: str) -> Tuple[str, List[str]]:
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
    apt = Apt().pin_versions(versions)
    resolver = apt_resolver.Resolver(apt, installed, options["avoid"], apt.update(), versions)
    work = plan_apt_work(resolver, evidence, series, list(versions), options["selection"])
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
        system_journal.open_backups().write(
            toolkit_state.get_selection_path(series), stored.encode()
        )
    return {"log": log, "left_out": (work["selection"] or {}).get("left_out", {})}


def _write(links: Dict[str, str], default: Optional[str], needs_profile: bool) -> None:
    if not (links or default or needs_profile):
        return
    keep, link = system_journal.open_backups(), toolkit_state.DEFAULT_LINK
    for path, target in links.items():
        keep.link(path, target)
    if default:
        system_journal.note_default(default)
        if os.path.exists(link) and not os.path.islink(link):
            keep.move(link, backups.format_link_state("/etc/alternatives/cuda"))
        default_toolkit.choose(default)
    if needs_profile:  # The role writes it.
        keep.save(
            toolkit_state.PROFILE,
            backups.format_file_state(files.encode(toolkit_state.PROFILE_TEXT)),
        )
