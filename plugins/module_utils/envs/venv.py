"""Bring an environment to the wanted state. Runs as its owner, never as root on their behalf."""

import os
import re
import stat

from ..apt import dpkg
from ..base import distributions, files, layout, system
from ..base.problem import Json, Problem
from ..installers import index_config, installer_choice
from ..nvidia import toolkit_state
from ..state import backups, journal
from . import (
    extra_packages,
    prefetch,
    undo_environment,
    venv_files,
    venv_install,
    venv_lock,
    venv_state,
)


def converge(options: Json, check: bool) -> Json:
    """`options` are those of the module `environment`."""
    owner = system.find_caller()
    wanted = {**options, "path": system.expand_path(options["path"], owner)}
    wanted["extras"] = venv_files.apply_caps(options["extras"], options["packages"], wanted["path"])
    if "/" in options["python"]:
        wanted["python"] = system.expand_path(options["python"], owner)
    _require_plain(wanted)
    series = wanted["cuda"] and system.require_series(wanted["cuda"])
    has_nvcc = bool(series) and toolkit_state.has_nvcc(series)
    installed = dpkg.observe()["installed"] if has_nvcc else {}
    wanted = venv_state.add_toolkit(wanted, has_nvcc, installed)
    state = venv_state.observe(wanted["path"])
    venv_state.require_usable(state, None if "/" in wanted["python"] else wanted["python"])
    drift = venv_state.find_drift(state, wanted)
    result: Json = {
        "removed": [f"{name} {old}" for name, (old, _) in drift.packages.items() if old],
        "added": [
            *([wanted["path"]] if drift.create else []),
            *(f"{name} {new}" for name, (_, new) in drift.packages.items() if new),
            *drift.extras,
            *drift.additions,
            *["the rest of an install that was cut short"] * drift.is_cut_short,
            *drift.links,
            *drift.files,
        ],
    }
    if check or not (result["added"] or result["removed"]):
        return result
    log = ""
    if drift.needs_uv:
        prefetch.wait(owner)
        wanted = index_config.apply_default_mirror(wanted, owner["home"])
        installer = installer_choice.choose(wanted, owner["home"])
        log = venv_install.create(installer, wanted) if drift.create else ""
    try:
        with venv_lock.hold(wanted["path"]):
            if drift.needs_uv:
                log += _install(installer, wanted, owner)
            elif drift.links:
                venv_install.link_libraries(wanted["path"])
            _write_files(wanted)
    except Problem as problem:
        run = journal.get_current_run()
        is_empty = "torch" not in distributions.list_installed(wanted["path"])
        # After Ctrl-C, the next run carries on in it.
        if run and drift.create and is_empty and problem.code != "interrupted":
            undo_environment.converge(wanted["path"], run, check=False)
        raise
    return {**result, "log": log}


def _install(installer: installer_choice.Installer, wanted: Json, owner: Json) -> str:
    try:
        return venv_install.install(installer, wanted, owner)
    except venv_install.AdditionsFailed:
        _write_files(wanted)
        raise


def _require_plain(wanted: Json) -> None:
    extra_packages.require_plain(wanted["additions"])
    if re.search(r"[:\x00-\x1f]", wanted["path"][2 * layout.is_windows(wanted["path"]) :]):
        raise Problem(
            "bad-setting",
            f"{wanted['path']!r} cannot go on PATH: it has a colon or control character",
        )
    for name, version in wanted["packages"].items():
        if name not in venv_state.MATCHED_SET or not re.fullmatch(r"\d[\w.+]*", str(version)):
            raise Problem(
                "bad-setting",
                f"{name}: {version!r} is not an exact version of torch or a companion",
            )
    for name, wheel in wanted["wheels"].items():
        line = " ".join([f"{name}=={wheel.get('version')}", *map(str, wheel.get("sha256", []))])
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*==\d[\w.+!]*( [0-9a-f]{64})+", line):
            raise Problem("bad-setting", f"{name!r} needs an exact version and its sha256 hashes")


def _write_files(wanted: Json) -> None:
    path = wanted["path"]
    state = venv_state.observe(path)
    outdated = venv_state.find_drift(state, wanted).files
    run = journal.get_current_run()
    keep = backups.Backups(
        path + "/wslcuda/saved", journal.open_environment_part(path, run) if run else None
    )
    for name, text in venv_files.render_owned_files(wanted, state["python"]).items():
        if name in outdated:
            keep.write(f"{path}/{name}", files.encode(text))
    if venv_files.COMPILERS in outdated:
        links = venv_files.build_compiler_links(wanted)
        for name, present in state["compiler_links"].items():
            link = f"{path}/{venv_files.COMPILERS}/{name}"
            if name in links:
                keep.link(link, links[name])
            elif present:
                keep.move(link)
    for name, text in venv_state.render_shared_files(path).items():
        file = f"{path}/{name}"
        mode = stat.S_IMODE(os.stat(file).st_mode) if os.path.exists(file) else 0o644
        keep.write(file, files.encode(text), mode)
