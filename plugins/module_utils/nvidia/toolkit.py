"""Bring a toolkit, its compiler and the default link to the wanted state."""

import json
import os
from typing import Dict, List, Optional, Sequence, Tuple

from ..apt import apt_resolver, default_toolkit, distro_packages, system_journal
from ..apt.apt_get import Apt
from ..apt.apt_resolver import Selection
from ..base import files, notes, shell, system
from ..base.changes import Changes
from ..base.files import TextFile
from ..base.problem import Problem
from ..base.typed import TypedDict
from ..state import backups
from . import compiler, cudnn_links, system_facts, toolkit_state
from .toolkit_state import ToolkitFacts


class Options(TypedDict):
    cuda: str
    versions: Dict[str, str]
    selection: Optional[Selection]
    extra: bool
    avoid: List[str]
    slim: bool
    private_compiler: bool


class ToolkitResult(Changes):
    left_out: Dict[str, List[str]]
    gcc: Optional[int]
    files: List[TextFile]


class DefaultOptions(TypedDict):
    cuda: str


class AptWork(TypedDict):
    selection: Optional[Selection]
    install: List[str]
    reinstall: List[str]


def run_task(options: Options, check: bool) -> ToolkitResult:
    """Do the work of the module `toolkit`."""
    return converge(system.require_series(options["cuda"]), options, check)


def run_default_task(options: DefaultOptions, check: bool) -> Changes:
    """Do the work of the module `default_toolkit`."""
    return choose_default(system.require_series(options["cuda"]), check)


def needs_apt(evidence: ToolkitFacts, series: str, versions: Dict[str, str]) -> bool:
    missing = distro_packages.list_missing(list(versions), versions, evidence["dpkg"]["installed"])
    return bool(missing) or toolkit_state.needs_apt(evidence, series)


def plan_apt_work(
    resolver: apt_resolver.Resolver,
    evidence: ToolkitFacts,
    series: str,
    locked: Sequence[str],
    selection: Optional[Selection] = None,
    is_slim: bool = False,
    may_lack_gcc: bool = True,
) -> AptWork:
    """Return what apt has to install and reinstall. A known `selection` saves choosing again."""
    missing = distro_packages.list_missing(locked, resolver.versions, evidence["dpkg"]["installed"])
    resolver.require_locked_versions(missing)
    compilers = {**evidence["dpkg"]["installed"], **dict.fromkeys(locked, "")}
    gcc = []
    if toolkit_state.may_need_gcc(evidence, series) and not compiler.choose(series, compilers):
        try:
            gcc = [compiler.find_package_to_install(resolver, series)]
        except Problem as problem:
            has_other = may_lack_gcc and compiler.choose_private(series, evidence["system"])
            if problem.code != "gcc-too-new" or not has_other:
                raise
    if toolkit_state.is_installed(evidence, series):
        selection = None
    else:
        selection = selection or apt_resolver.select(resolver, series, is_slim)
    install = (selection["packages"] if selection else []) + gcc
    brought = resolver.simulate(install).installs if install and missing else {}
    return {
        "selection": selection,
        "install": install + [name for name in missing if name not in {*brought, *install}],
        "reinstall": toolkit_state.list_damaged_packages(evidence, series),
    }


def converge(series: str, options: Options, check: bool) -> ToolkitResult:
    """Install the toolkit and a gcc for it, and make the links."""
    evidence = system_facts.observe()
    if not options["private_compiler"]:
        compiler.require_usable_glibc(evidence["system"], series)
    # Settled first: installing a newer toolkit moves the link by itself.
    default = toolkit_state.find_wanted_default(evidence, series, options["extra"])
    changes: List[str] = []
    log = ""
    left_out: Dict[str, List[str]] = {}
    if needs_apt(evidence, series, options["versions"]):
        changes.append(f"the packages of CUDA {series} and a gcc for it")
        if not check:
            log, left_out = _install(evidence, series, options)
            evidence = system_facts.observe()
    gcc = compiler.choose_usable(series, evidence["system"], evidence["dpkg"]["installed"])
    links = toolkit_state.find_missing_links(evidence, series, gcc) if gcc else {}
    changes += [f"{path} -> {target}" for path, target in links.items()]
    # In check mode the first toolkit has not been installed, and would be the default.
    moves_default = evidence["toolkits"]["default"] != default and not (check and options["extra"])
    if moves_default:
        changes.append(f"{toolkit_state.DEFAULT_LINK} -> {default}")
    if not check:
        _write(links, default if moves_default else None, toolkit_state.needs_profile(evidence))
    if toolkit_state.needs_driver_link(evidence):
        changes.append(f"{toolkit_state.DRIVER_LINK} -> {cudnn_links.WSL_DRIVER}")
        if not check:
            system_journal.open_backups().link(toolkit_state.DRIVER_LINK, cudnn_links.WSL_DRIVER)
            shell.require(shell.run(["ldconfig"]), "system-error", "ldconfig failed")
    profile: TextFile = {"path": toolkit_state.PROFILE, "text": toolkit_state.PROFILE_TEXT}
    wsl = evidence["system"]["wsl"]
    return {
        "log": log,
        "left_out": left_out,
        "added": changes,
        "gcc": gcc,
        "files": [profile] if wsl else [],
    }


def choose_default(series: str, check: bool) -> Changes:
    evidence = system_facts.observe()
    path, changes = list_default_changes(evidence, series)
    if changes and not check:
        _write({toolkit_state.CHOSEN: path}, path, needs_profile=False)
    return {"added": changes}


def list_default_changes(evidence: ToolkitFacts, series: str) -> Tuple[str, List[str]]:
    """Return that toolkit's path, and the links that do not point at it yet."""
    toolkit, toolkits = toolkit_state.find(evidence, series), evidence["toolkits"]
    if not (toolkit and toolkit["nvcc"]):
        here = ", ".join(other["series"] for other in toolkits["found"] if other["nvcc"]) or "none"
        hint = f"To install it, try: wslcuda up --cuda {series} --torch none"
        message = f"CUDA {series} is not installed"
        raise Problem("no-such-cuda-toolkit", message, [f"Installed: {here}."], hint)
    path = toolkit["real_path"]
    links = [] if toolkits["default"] == path else [toolkit_state.DEFAULT_LINK]
    # Only under WSL would the next `up` move it.
    if evidence["system"]["wsl"] and toolkits.get("chosen") != path:
        links.append(toolkit_state.CHOSEN)
    return path, [f"{link} -> {path}" for link in links]


def _install(
    evidence: ToolkitFacts, series: str, options: Options
) -> Tuple[str, Dict[str, List[str]]]:
    """Install the packages, and return apt's log and the parts that were left out."""
    versions, installed = options["versions"], evidence["dpkg"]["installed"]
    apt = Apt().pin_versions(versions)
    resolver = apt_resolver.Resolver(apt, installed, options["avoid"], apt.update(), versions)
    work = plan_apt_work(
        resolver,
        evidence,
        series,
        list(versions),
        options["selection"],
        options["slim"],
        options["private_compiler"],
    )
    resolver.require(work["install"], work["reinstall"])
    log = ""
    # Repaired first: the scripts of new packages may need the missing files.
    if work["reinstall"]:
        log += apt.install(work["reinstall"], reinstall=True)
    if work["install"]:
        log += apt.install(work["install"])
    if work["selection"]:
        stored = json.dumps({"format": notes.FORMAT, **work["selection"]}, indent=1)
        system_journal.open_backups().write(
            toolkit_state.get_selection_path(series), stored.encode()
        )
    return log, work["selection"]["left_out"] if work["selection"] else {}


def _write(links: Dict[str, str], default: Optional[str], needs_profile: bool) -> None:
    if not (links or default or needs_profile):
        return
    saved, link = system_journal.open_backups(), toolkit_state.DEFAULT_LINK
    for path, target in links.items():
        saved.link(path, target)
    if default:
        system_journal.note_default(default)
        if os.path.exists(link) and not os.path.islink(link):
            saved.move(link, backups.format_link_state("/etc/alternatives/cuda"))
        default_toolkit.choose(default)
    if needs_profile:  # The role writes it.
        saved.save(
            toolkit_state.PROFILE,
            backups.format_file_state(files.encode(toolkit_state.PROFILE_TEXT)),
        )
