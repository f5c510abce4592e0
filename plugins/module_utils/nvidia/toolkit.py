"""Bring a toolkit, its compiler and the default link to the wanted state."""

import json
import os
from typing import Dict, List, Optional, Sequence, Tuple

from ..apt import apt_resolver, default_toolkit, distro_packages, system_journal
from ..apt.apt_get import Apt
from ..apt.apt_resolver import Selection
from ..base import files, notes, shell, system
from ..base.changes import Changes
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
    is_wsl: bool
    lacks_driver_link: bool


class CompilerOptions(TypedDict):
    cuda: str
    private_compiler: bool


class DefaultOptions(TypedDict):
    cuda: str
    is_chosen: bool  # Whether it also takes the place of a default that `up` would leave.


class NoOptions(TypedDict):
    pass


class AptWork(TypedDict):
    selection: Optional[Selection]
    install: List[str]
    reinstall: List[str]


def needs_apt(facts: ToolkitFacts, series: str, versions: Dict[str, str]) -> bool:
    missing = distro_packages.list_missing(list(versions), versions, facts["dpkg"]["installed"])
    return bool(missing) or toolkit_state.needs_apt(facts, series)


def plan_apt_work(
    resolver: apt_resolver.Resolver,
    facts: ToolkitFacts,
    series: str,
    locked: Sequence[str],
    selection: Optional[Selection] = None,
    is_slim: bool = False,
    may_lack_gcc: bool = True,
) -> AptWork:
    """Return what apt has to install and reinstall. A known `selection` saves choosing again."""
    missing = distro_packages.list_missing(locked, resolver.versions, facts["dpkg"]["installed"])
    resolver.require_locked_versions(missing)
    compilers = {**facts["dpkg"]["installed"], **dict.fromkeys(locked, "")}
    gcc = []
    if toolkit_state.may_need_gcc(facts, series) and not compiler.choose(series, compilers):
        try:
            gcc = [compiler.find_package_to_install(resolver, series)]
        except Problem as problem:
            has_other = may_lack_gcc and compiler.choose_private(series, facts["system"])
            if problem.code != "gcc-too-new" or not has_other:
                raise
    if toolkit_state.is_installed(facts, series):
        selection = None
    else:
        selection = selection or apt_resolver.select(resolver, series, is_slim)
    install = (selection["packages"] if selection else []) + gcc
    brought = resolver.simulate(install).installs if install and missing else {}
    return {
        "selection": selection,
        "install": install + [name for name in missing if name not in {*brought, *install}],
        "reinstall": toolkit_state.list_damaged_packages(facts, series),
    }


def install_packages(options: Options, check: bool) -> ToolkitResult:
    """Do the work of the module `toolkit`."""
    series, facts = system.require_series(options["cuda"]), system_facts.observe()
    if not options["private_compiler"]:
        compiler.require_usable_glibc(facts["system"], series)
    result: ToolkitResult = {
        "left_out": {},
        "is_wsl": bool(facts["system"]["wsl"]),
        "lacks_driver_link": toolkit_state.needs_driver_link(facts),
    }
    if needs_apt(facts, series, options["versions"]):
        result["added"] = [f"the packages of CUDA {series} and a gcc for it"]
        default = toolkit_state.find_wanted_default(facts, series, options["extra"])
        if not check:
            result["log"], result["left_out"] = _install(facts, series, options)
        # A newer toolkit moves the link by itself. Ctrl-C must not come between that and this.
        if facts["toolkits"]["default"] == default != toolkit_state.observe()["default"]:
            _set_default(default)
    if toolkit_state.needs_profile(facts) and not (check or options["extra"]):
        becomes = backups.format_file_state(files.encode(toolkit_state.PROFILE_TEXT))
        system_journal.open_backups().save(toolkit_state.PROFILE, becomes)  # The role writes it.
    return result


def link_compiler(options: CompilerOptions, check: bool) -> Changes:
    """Do the work of the module `nvcc_compiler`."""
    series, facts = system.require_series(options["cuda"]), system_facts.observe_basics()
    gcc = compiler.choose_usable(series, facts["system"], facts["dpkg"]["installed"])
    if gcc is None:
        is_coming = check and not options["private_compiler"]
        return {"added": [f"the links of nvcc {series} to its gcc"] if is_coming else []}
    links = toolkit_state.find_missing_links(facts, series, gcc)
    if links and not check:
        saved = system_journal.open_backups()
        for path, target in links.items():
            saved.link(path, target)
    return {"added": [f"{path} -> {target}" for path, target in links.items()]}


def link_default(options: DefaultOptions, check: bool) -> Changes:
    """Do the work of the module `default_toolkit`."""
    series, facts = system.require_series(options["cuda"]), system_facts.observe_basics()
    if options["is_chosen"]:
        path, changes = list_default_changes(facts, series)
        if changes and not check:
            system_journal.open_backups().link(toolkit_state.CHOSEN, path)
    else:
        path = toolkit_state.find_wanted_default(facts, series)
        current = facts["toolkits"]["default"]
        # In check mode the first toolkit is not installed yet, and would make the link itself.
        is_right = current == path or not (current or toolkit_state.find(facts, series))
        changes = [] if is_right else [f"{toolkit_state.DEFAULT_LINK} -> {path}"]
    if changes and not check:
        _set_default(path)
    return {"added": changes}


def link_driver(options: NoOptions, check: bool) -> Changes:
    """Do the work of the module `driver_link`."""
    if not toolkit_state.needs_driver_link(system_facts.observe_basics()):
        return {}
    if not check:
        system_journal.open_backups().link(toolkit_state.DRIVER_LINK, cudnn_links.WSL_DRIVER)
        shell.require(shell.run(["ldconfig"]), "system-error", "ldconfig failed")
    return {"added": [f"{toolkit_state.DRIVER_LINK} -> {cudnn_links.WSL_DRIVER}"]}


def list_default_changes(facts: ToolkitFacts, series: str) -> Tuple[str, List[str]]:
    """Return that toolkit's path, and the links that do not point at it yet."""
    toolkit, toolkits = toolkit_state.find(facts, series), facts["toolkits"]
    if not (toolkit and toolkit["nvcc"]):
        here = ", ".join(other["series"] for other in toolkits["found"] if other["nvcc"]) or "none"
        hint = f"To install it, try: wslcuda up --cuda {series} --torch none"
        message = f"CUDA {series} is not installed"
        raise Problem("no-such-cuda-toolkit", message, [f"Installed: {here}."], hint)
    path = toolkit["real_path"]
    links = [] if toolkits["default"] == path else [toolkit_state.DEFAULT_LINK]
    # Only under WSL would the next `up` move it.
    if facts["system"]["wsl"] and toolkits.get("chosen") != path:
        links.append(toolkit_state.CHOSEN)
    return path, [f"{link} -> {path}" for link in links]


def _install(
    facts: ToolkitFacts, series: str, options: Options
) -> Tuple[str, Dict[str, List[str]]]:
    """Install the packages, and return apt's log and the parts that were left out."""
    versions, installed = options["versions"], facts["dpkg"]["installed"]
    apt = Apt().pin_versions(versions)
    resolver = apt_resolver.Resolver(apt, installed, options["avoid"], apt.update(), versions)
    work = plan_apt_work(
        resolver,
        facts,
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


def _set_default(path: str) -> None:
    saved, link = system_journal.open_backups(), toolkit_state.DEFAULT_LINK
    system_journal.note_default(path)
    if os.path.exists(link) and not os.path.islink(link):
        saved.move(link, backups.format_link_state("/etc/alternatives/cuda"))
    default_toolkit.choose(path)
