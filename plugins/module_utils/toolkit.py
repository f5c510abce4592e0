"""Bring a toolkit, its compiler and the default link to the wanted state."""

import json
import os
from typing import List, Optional, Sequence

from . import compiler, expansion, files, probe, shell, toolkit_state
from .apt import Apt
from .problem import Json
from .system import numbers


def apt_work(
    resolver: expansion.Resolver, evidence: Json, series: str, selection: Optional[Json] = None
) -> Json:
    """What apt has to install and reinstall. A rehearsed `selection` saves expanding again."""
    has_compiler = compiler.choose(series, evidence["dpkg"]["installed"]) is not None
    gcc = [] if has_compiler else [compiler.package_to_install(resolver, series)]
    if toolkit_state.is_installed(evidence, series):
        selection = None
    else:
        selection = selection or expansion.select(resolver, series)
    return {
        "selection": selection,
        "install": (selection["packages"] if selection else []) + gcc,
        "reinstall": toolkit_state.damaged_packages(evidence, series),
    }


def converge(series: str, selection: Optional[Json], avoid: Sequence[str], check: bool) -> Json:
    evidence = probe.observe_system()
    compiler.require_usable_glibc(evidence["system"], series)
    # Settled first: installing a newer toolkit moves the link by itself.
    default = toolkit_state.wanted_default(evidence, series)
    changes: List[str] = []
    result: Json = {"log": "", "left_out": {}}
    if toolkit_state.needs_apt(evidence, series):
        changes.append(f"the packages of CUDA {series} and a gcc for it")
        if not check:
            result = _install(evidence, series, selection, avoid)
            evidence = probe.observe_system()
    attic = files.Attic()
    gcc = compiler.choose(series, evidence["dpkg"]["installed"])
    links = toolkit_state.missing_links(evidence, series, gcc) if gcc else {}
    for path, target in links.items():
        changes.append(f"{path} -> {target}")
        if not check:
            attic.move(path)
            files.link(path, target)
    if evidence["toolkits"]["default"] != default:
        changes.append(f"{toolkit_state.DEFAULT_LINK} -> {default}")
        if not check:
            _make_default(default, attic)
    profile = {"path": toolkit_state.PROFILE, "text": toolkit_state.PROFILE_TEXT}
    wsl = evidence["system"]["wsl"]
    return {**result, "added": changes, "gcc": gcc, "files": [profile] if wsl else []}


def _install(evidence: Json, series: str, selection: Optional[Json], avoid: Sequence[str]) -> Json:
    apt = Apt()
    resolver = expansion.Resolver(apt, evidence["dpkg"]["installed"], avoid, apt.update())
    work = apt_work(resolver, evidence, series, selection)
    resolver.require(work["install"], work["reinstall"])
    log = ""
    # Mended first: the scripts of new packages may need the missing files.
    if work["reinstall"]:
        log += apt.install(work["reinstall"], reinstall=True)
    if work["install"]:
        log += apt.install(work["install"])
    if work["selection"]:
        stored = {"format": toolkit_state.SELECTION_FORMAT, **work["selection"]}
        files.write(toolkit_state.selection_path(series), json.dumps(stored, indent=1).encode())
    return {"log": log, "left_out": (work["selection"] or {}).get("left_out", {})}


def _make_default(path: str, attic: files.Attic) -> None:
    link = toolkit_state.DEFAULT_LINK
    if not os.path.islink(link):
        attic.move(link)
    # As NVIDIA's packages do, so that removing or adding a toolkit later keeps the link right.
    major, minor = (*numbers(os.path.basename(path)), 0, 0)[:2]
    for words in (
        ["--install", link, "cuda", path, str(10 * major + minor)],
        ["--set", "cuda", path],
    ):
        done = shell.run(["update-alternatives", "--force", *words])
        shell.require(done, "default-toolkit-failed", f"could not point {link} at {path}")
    # The per-major link feeds ld.so.conf. Toolkits before 11.3 have none, so this may fail.
    shell.run(["update-alternatives", "--set", f"cuda-{major}", path])
    shell.require(shell.run(["ldconfig"]), "default-toolkit-failed", "ldconfig failed")
